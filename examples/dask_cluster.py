"""A converted function fails on a Dask worker.

The client sees its traceback and the line that built the task. Needs `pip install "errwrap[dask]"`.
"""

import logging
import operator
import os
import sys
import traceback

import dask
from distributed import Client, LocalCluster

import errwrap
from errwrap.passes import operators


@errwrap.hide
def evaluate(op, *operands):
    """Stands for a framework's own arithmetic."""
    return operator.call(op, *operands)


def run_task(site, function, *arguments):
    with site.blame():
        return function(*arguments)


@errwrap.hide
def task(function, *arguments):
    """Like `dask.delayed(function)(*arguments)`, but the task remembers where it was built."""
    site = errwrap.capture_site(label=f"task {function.__name__}")
    return dask.delayed(run_task)(site, function, *arguments)


# The rest is what the framework's user writes.


@errwrap.convert(passes=[operators(evaluate)])
def mean(numbers):
    return sum(numbers) / len(numbers)


def build(north, south):
    first = task(mean, north)
    second = task(mean, south)
    return task(max, first, second)


def main():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster):
        print("In another process:", task(os.getpid).compute() != os.getpid())
        print("The larger mean:", build([1, 2], [3, 5]).compute())
        graph = build([1, 2], [])
        try:
            graph.compute()
        except ZeroDivisionError as error:
            traceback.print_exc(file=sys.stdout)
            print("Sites:", [site.label for site in errwrap.sites_of(error)])


if __name__ == "__main__":
    # Functions in `__main__` travel by value, and cloudpickle may drop their file name on the way.
    import dask_cluster

    dask_cluster.main()
