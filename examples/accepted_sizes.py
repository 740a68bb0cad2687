"""Which image sizes does a model take, and how large is a tensor at one of them?"""

from pathlib import Path

import shapeinfer

result = shapeinfer.infer_shapes(Path(__file__).with_name("unet.onnxtxt"))
print("requires:", *result.requires, sep="\n  ")

sizes = {"batch": 1, "height": 256, "width": 320}
print("256 x 320 runs:", all(entry.test.evaluate(sizes) for entry in result.requires))
print("bottleneck:", result["sixteenth"])
print("its height at 256:", result["sixteenth"].shape[2].evaluate(sizes))
