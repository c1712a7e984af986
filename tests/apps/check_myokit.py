"""Myokit sends a heartbeat down a fibre of cells, with its OpenCL simulation and with the one for the CPU."""

import myokit
from checking import compare

CELLS = 24
model = myokit.load_model("example")
pacing = myokit.pacing.blocktrain(period=1000, duration=2, offset=1)


def voltages(simulation):
    simulation.set_conductance(5)
    simulation.set_paced_cells(4)
    simulation.set_step_size(0.005)
    log = simulation.run(10, log=["membrane.V"], log_interval=0.5)
    return [log["membrane.V", cell] for cell in range(CELLS)]


want = voltages(myokit.Simulation1d(model, pacing, ncells=CELLS))
assert max(want[-1]) > 0, "the beat must reach the last cell"
got = voltages(myokit.SimulationOpenCL(model, pacing, ncells=CELLS, precision=myokit.DOUBLE_PRECISION))
compare("voltages", got, want, 1e-6)
