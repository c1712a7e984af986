"""OpenMM moves a charged chain in implicit solvent, on its OpenCL platform and on its Reference platform."""

import numpy as np
import openmm
from checking import compare

BEADS = 80
turns = np.arange(BEADS) * 0.9
positions = np.stack([0.4 * np.cos(turns), 0.4 * np.sin(turns), 0.07 * turns], axis=1)
positions += np.random.default_rng(0).normal(0, 0.01, positions.shape)

system = openmm.System()
bonds, angles, torsions = openmm.HarmonicBondForce(), openmm.HarmonicAngleForce(), openmm.PeriodicTorsionForce()
pairs, solvent, wall = openmm.NonbondedForce(), openmm.GBSAOBCForce(), openmm.CustomExternalForce("20*(x^2+y^2)^2")
for bead in range(BEADS):
    charge = 0.4 * (-1) ** bead
    system.addParticle(12)
    pairs.addParticle(charge, 0.3, 0.5)
    solvent.addParticle(charge, 0.17, 0.8)
    wall.addParticle(bead)
for bead in range(BEADS - 3):
    bonds.addBond(bead, bead + 1, 0.35, 5000)
    angles.addAngle(bead, bead + 1, bead + 2, 2.1, 100)
    torsions.addTorsion(bead, bead + 1, bead + 2, bead + 3, 3, 0, 2)
pairs.createExceptionsFromBonds([(bead, bead + 1) for bead in range(BEADS - 1)], 0.8, 0.5)
for force in (bonds, angles, torsions, pairs, solvent, wall):
    system.addForce(force)


def simulate(platform):
    integrator = openmm.VerletIntegrator(0.002)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform))
    context.setPositions(positions)
    integrator.step(25)
    state = context.getState(energy=True, forces=True, velocities=True)
    values = state.getPotentialEnergy(), state.getForces(asNumpy=True), state.getVelocities(asNumpy=True)
    return [value.value_in_unit_system(openmm.unit.md_unit_system) for value in values]


for what, got, want in zip(["energy", "forces", "velocities"], simulate("OpenCL"), simulate("Reference"), strict=True):
    compare(what, got, want, 1e-3)
