"""LightGBM grows the same trees from histograms that OpenCL builds as from those that the CPU builds."""

import lightgbm
import numpy as np
from checking import compare

rng = np.random.default_rng(0)
features = rng.normal(size=(3000, 8))
target = np.sin(2 * features[:, 0]) + features[:, 1] * features[:, 2] + 0.1 * rng.normal(size=len(features))


def predict(**device):
    settings = {"objective": "regression", "max_bin": 63, "num_leaves": 8, "num_threads": 2, **device}
    return lightgbm.train(settings, lightgbm.Dataset(features, target), num_boost_round=5).predict(features)


compare("predictions", predict(device_type="gpu", gpu_platform_id=0, gpu_device_id=0), predict(device_type="cpu"), 1e-4)
