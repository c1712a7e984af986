// A number from 0 to 1 that looks random, and is the same on every device.
float scatter(uint seed) {
  for (int round = 0; round < 3; ++round) seed = (seed ^ (seed >> 15)) * 2654435761u + 1;
  return (seed >> 8) / 16777216.0f;
}

// Body 0 has mass 1 and rests at the origin. The others share `disc_mass`, and circle it at a radius of 0.2 to 1. The
// grid is the number of bodies.
kernel void make_disc(global float4* bodies, global float3* velocities, float disc_mass) {
  const uint i = get_global_id(0);
  const float rank = (float)i / get_global_size(0);
  const float radius = i == 0 ? 0.0f : 0.2f + 0.8f * rank;
  const float angle = 2.0f * M_PI_F * scatter(i);
  const float speed = i == 0 ? 0.0f : sqrt((1.0f + disc_mass * rank) / radius);
  const float mass = i == 0 ? 1.0f : disc_mass / (get_global_size(0) - 1);
  bodies[i] = (float4)(radius * cos(angle), radius * sin(angle), 0.0f, mass);
  velocities[i] = (float3)(-sin(angle), cos(angle), 0.0f) * speed;
}

// The bodies as seen from above, each a soft point of light, in a view `span` wide. The grid is the view's width,height.
kernel void starlight(global const float4* bodies, uint n, global float* light, float span) {
  const float2 size = (float2)(get_global_size(0), get_global_size(1));
  const float2 pixel = (float2)(get_global_id(0), get_global_id(1)) - 0.5f * size;
  float sum = 0;
  for (uint i = 0; i < n; ++i) {
    const float2 apart = bodies[i].xy * (size.x / span) - pixel;
    sum += 1.5f / (1.0f + apart.x * apart.x + apart.y * apart.y);
  }
  light[get_global_id(1) * get_global_size(0) + get_global_id(0)] = sum;
}
