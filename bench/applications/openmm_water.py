"""OpenMM moves rigid three-site water, with long-range forces by particle mesh Ewald. A step is 0.1 ps."""

import itertools
from typing import Any

import numpy as np
import openmm
from workload import Workload, measure, require_close

SPACING = 0.311
BOND = 0.1
HALF_ANGLE = np.radians(109.47) / 2
# The mass, charge, sigma and epsilon of each site, as in the SPC/E model.
SITES = [(15.999, -0.8476, 0.3166, 0.650), (1.008, 0.4238, 1, 0), (1.008, 0.4238, 1, 0)]


def forces_in(context: Any) -> Any:
    return context.getState(forces=True).getForces(asNumpy=True).value_in_unit_system(openmm.unit.md_unit_system)


class Water(Workload):
    def __init__(self, scale: float) -> None:
        side = max(7, round(20 * scale ** (1 / 3)))
        across, along = BOND * np.sin(HALF_ANGLE), BOND * np.cos(HALF_ANGLE)
        molecule = np.array([[0, 0, 0], [across, along, 0], [-across, along, 0]])
        turns = np.linalg.qr(np.random.default_rng(0).normal(size=(side**3, 3, 3)))[0]
        self.positions = (SPACING * np.indices([side] * 3).reshape(3, -1).T[:, None] + molecule @ turns).reshape(-1, 3)

        self.system, pairs = openmm.System(), openmm.NonbondedForce()
        self.system.setDefaultPeriodicBoxVectors(*(SPACING * side * np.eye(3)))
        pairs.setNonbondedMethod(pairs.PME)
        pairs.setCutoffDistance(1)
        for first in range(0, len(self.positions), 3):
            for mass, *parameters in SITES:
                self.system.addParticle(mass)
                pairs.addParticle(*parameters)
            for one, other in itertools.combinations(range(first, first + 3), 2):
                self.system.addConstraint(one, other, BOND if one == first else 2 * across)
                pairs.addException(one, other, 0, 1, 0)
        self.system.addForce(pairs)

    def open(self) -> None:
        self.integrator = openmm.LangevinMiddleIntegrator(298, 20, 0.001)
        first_device = {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"}
        # With its platform named, OpenMM fails rather than take another.
        platform = openmm.Platform.getPlatformByName("OpenCL")
        self.context = openmm.Context(self.system, self.integrator, platform, first_device)
        self.context.setPositions(self.positions)

    def step(self) -> None:
        self.integrator.step(100)
        self.state = self.context.getState(positions=True)

    def check(self) -> None:
        cpu = openmm.Context(self.system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("CPU"))
        cpu.setPositions(self.state.getPositions(asNumpy=True))
        require_close(forces_in(self.context), forces_in(cpu), 5e-3)

    def device(self) -> str:
        return str(self.context.getPlatform().getPropertyValue(self.context, "DeviceName"))


measure(Water)
