"""The standard job on our AVX2 kernels, beside stock ggml's AVX2 path.

Run it from a build whose ggml has no AVX-512: pip install -C cmake.define.GGML_NATIVE=OFF .
"""

import os
import sys
from functools import partial

from measuring import Targets, medians, seconds_of
from standard_job import StandardJob, job_parser
from vevo2 import _engine
from vevo2.runtime import backends


def main() -> None:
    arguments = job_parser(__doc__, runs=1).parse_args()
    if "AVX512" in backends.cpu().features:
        sys.exit(__doc__)
    job, rivals = StandardJob(arguments), {}
    for kernels in _engine.kernel_sets():
        if not kernels.startswith("avx512"):
            os.environ["VEVO2_KERNELS"] = kernels
            rivals[kernels] = partial(seconds_of, partial(job.run, job.load()))
    seconds, targets = medians(rivals, arguments.runs), Targets()
    print("the standard job, s:", {name: round(s, 1) for name, s in seconds.items()})
    stock = seconds.pop("stock")
    for kernels, ours in seconds.items():
        targets.at_least(f"{kernels}, times stock ggml", stock / ours, 2)
    targets.finish()


if __name__ == "__main__":
    main()
