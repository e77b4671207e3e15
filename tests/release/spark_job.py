"""Shuffles on each master in turn, restarting the SparkContext in one JVM. See test_spark.py."""

import sys
from operator import add
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

root, kind, *masters = sys.argv[1:]
for master in masters:
    context = SparkContext(conf=SparkConf().setMaster(master))
    if kind == "sql":
        query = "select id % 3, sum(id) from range(0, 300, 1, 2) group by 1"
        sums = SparkSession(context).sql(query).collect()
    else:
        numbers = context.parallelize(range(300), 2)
        sums = numbers.keyBy(lambda number: number % 3).reduceByKey(add).collect()
    assert dict(sums) == {rest: sum(range(rest, 300, 3)) for rest in range(3)}, sums
    assert any(path.is_file() for path in Path(root).glob("??/**/*")), "Dovetail was not used"
    context.stop()
    print("shuffled on", master, flush=True)
