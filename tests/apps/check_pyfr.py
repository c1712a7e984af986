"""PyFR carries a wave of density across a periodic square, by Euler's equations. The exact solution is known."""

import sys
from pathlib import Path

import numpy as np
from checking import compare, run

CELLS, TIME = 6, 0.2
node = np.arange(1, (CELLS + 1) ** 2 + 1).reshape(CELLS + 1, CELLS + 1)
sides = {"periodic_0_l": node[:, 0], "periodic_0_r": node[:, -1], "periodic_1_l": node[0], "periodic_1_r": node[-1]}
squares = zip(*(part.ravel() for part in (node[:-1, :-1], node[:-1, 1:], node[1:, 1:], node[1:, :-1])), strict=True)
# In Gmsh's format, an element has its type, two tags for its group, and its nodes.
elements = [
    (1, 2, group, group, *side[n : n + 2]) for group, side in enumerate(sides.values(), 1) for n in range(CELLS)
]
elements += [(3, 2, 5, 5, *corners) for corners in squares]
sections = {
    "PhysicalNames": [(1, group, f'"{name}"') for group, name in enumerate(sides, 1)] + [(2, 5, '"fluid"')],
    "Nodes": [(number, x / CELLS, y / CELLS, 0) for (y, x), number in np.ndenumerate(node)],
    "Elements": [(number, *element) for number, element in enumerate(elements, 1)],
}
with Path("square.msh").open("w") as mesh:
    print("$MeshFormat\n2.2 0 8\n$EndMeshFormat", file=mesh)
    for name, rows in sections.items():
        print(f"${name}", len(rows), *(" ".join(map(str, row)) for row in rows), f"$End{name}", sep="\n", file=mesh)

points = np.random.default_rng(0).random((20, 2))
Path("wave.ini").write_text(f"""
[backend]
precision = double
[constants]
gamma = 1.4
[solver]
system = euler
order = 3
[solver-time-integrator]
scheme = rk4
controller = none
tstart = 0
tend = {TIME}
dt = {TIME / 50}
[solver-interfaces]
riemann-solver = hllc
[solver-interfaces-line]
flux-pts = gauss-legendre
[solver-elements-quad]
soln-pts = gauss-legendre
[soln-ics]
rho = 1 + 0.3*sin(2*pi*(x + y))
u = 1
v = 0.5
p = 1
[soln-plugin-sampler]
nsteps = 50
samp-pts = {list(map(tuple, points.tolist()))}
format = primitive
file = samples.csv
header = true
""")

# MPI would otherwise listen on the network, even for one process.
alone = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "UCX_TLS": "self"}
run(sys.executable, "-m", "pyfr", "import", "square.msh", "square.pyfrm", **alone)
run(sys.executable, "-m", "pyfr", "run", "--backend", "opencl", "square.pyfrm", "wave.ini", **alone)
last = np.genfromtxt("samples.csv", delimiter=",", names=True)[-len(points) :]
compare("density", last["rho"], 1 + 0.3 * np.sin(2 * np.pi * (last["x"] + last["y"] - 1.5 * TIME)), 1e-3)
