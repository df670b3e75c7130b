"""The benchmarks. Each is a subclass of `base.Benchmark`, imported only when it is named."""

from pkgutil import resolve_name
from typing import Any

BENCHMARKS = {
    "dynamicvl": "dynaeval.benchmarks.dynamicvl:DynamicVL",
    "choice": "dynaeval.benchmarks.choice:Choice",
    "dynbench": "dynaeval.benchmarks.dynbench:DynBench",
    "custom": "dynaeval.benchmarks.custom:Custom",
}


def benchmark_class(benchmark: str) -> Any:
    return resolve_name(BENCHMARKS[benchmark])
