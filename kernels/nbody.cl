// One step of n bodies under gravity with G = 1, by the semi-implicit Euler method. A body is x, y, z and mass. The
// velocities change in place, and the moved bodies go to `next`. `softening` is a length that tames close encounters.
// The grid is n.
kernel void nbody(global const float4* bodies, global float3* velocities, global float4* next, uint n, float dt,
                  float softening) {
  const size_t i = get_global_id(0);
  if (i >= n) return;

  const float4 self = bodies[i];
  float3 acceleration = 0;
  for (uint j = 0; j < n; ++j) {
    const float4 other = bodies[j];
    const float3 apart = other.xyz - self.xyz;
    const float squared = apart.x * apart.x + apart.y * apart.y + apart.z * apart.z + softening * softening;
    if (j != i && squared > 0) acceleration += apart * (other.w / (squared * sqrt(squared)));
  }
  const float3 velocity = velocities[i] + acceleration * dt;
  velocities[i] = velocity;
  next[i] = (float4)(self.xyz + velocity * dt, self.w);
}
