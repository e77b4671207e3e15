package io.dovetail.workloads;

import java.util.Iterator;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.sql.Dataset;
import scala.Tuple2;

/** Repartitions an RDD of objects that Kryo serializes, and hashes them where they arrive. */
final class KryoJob {
  private static final int USERS = 1_000_000;
  private static final int PAGES = 10_000;
  private static final long MIX = 0x9E3779B97F4A7C15L;

  static final class Visit {
    long time;
    int seconds;
    String page;
  }

  private KryoJob() {}

  static Supplier<Answer> prepare(Dataset<Long> ids, int partitions) {
    JavaPairRDD<Long, Visit> visits =
        ids.javaRDD().mapToPair(KryoJob::visit).partitionBy(new HashPartitioner(partitions));
    // Only for this shuffle, so that the other jobs keep Spark's default.
    SparkConf conf = new SparkConf().registerKryoClasses(new Class<?>[] {Visit.class});
    ((ShuffledRDD<?, ?, ?>) visits.rdd()).setSerializer(new KryoSerializer(conf));
    return () -> {
      List<long[]> parts = visits.mapPartitions(KryoJob::countAndHash).collect();
      return Answer.ofNumbers(
          parts.stream().mapToLong(part -> part[0]).sum(),
          parts.stream().mapToLong(part -> part[1]).sum());
    };
  }

  private static Tuple2<Long, Visit> visit(long id) {
    long random = mix(id);
    Visit visit = new Visit();
    visit.time = 1_700_000_000_000L + id;
    visit.seconds = (int) (random >>> 54);
    visit.page = "/products/" + (random >>> 24) % PAGES;
    return new Tuple2<>((random >>> 1) % USERS, visit);
  }

  private static Iterator<long[]> countAndHash(Iterator<Tuple2<Long, Visit>> pairs) {
    long partition = TaskContext.getPartitionId();
    long count = 0;
    long sum = 0;
    while (pairs.hasNext()) {
      Tuple2<Long, Visit> pair = pairs.next();
      Visit visit = pair._2();
      long hash = mix(mix(partition) + pair._1());
      sum += mix(mix(mix(hash + visit.time) + visit.seconds) + visit.page.hashCode());
      count++;
    }
    return List.of(new long[] {count, sum}).iterator();
  }

  private static long mix(long value) {
    long product = value * MIX;
    return (product ^ product >>> 32) * MIX;
  }
}
