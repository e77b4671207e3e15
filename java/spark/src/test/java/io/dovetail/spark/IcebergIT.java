package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

/**
 * Iceberg asks Spark for a shuffle before each write, and sizes its files by adaptive execution.
 */
class IcebergIT {
  @Test
  void aPartitionedTableIsWrittenMergedIntoAndSorted() {
    try (TestSpark spark =
        TestSpark.local(
            "spark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "spark.sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.lake.type=hadoop",
            "spark.sql.catalog.lake.warehouse=$FOLDER/lake",
            "spark.cleaner.referenceTracking=false")) {
      SparkSession session = spark.sql();
      session.sql(
          "create table lake.db.t using iceberg partitioned by (part)"
              + " as select id, id % 3 as part, 1L as amount from range(0, 30000, 1, 4)");
      assertFalse(spark.objects().isEmpty());
      assertEquals(3, session.table("lake.db.t.files").count());

      session.sql(
          "merge into lake.db.t t using (select * from range(20000, 40000, 1, 4)) s"
              + " on t.id = s.id"
              + " when matched then update set amount = 2"
              + " when not matched then insert (id, part, amount) values (s.id, s.id % 3, 5)");
      session.sql(
          "call lake.system.rewrite_data_files(table => 'db.t', strategy => 'sort',"
              + " sort_order => 'id', options => map('rewrite-all', 'true'))");
      assertEquals(
          "[[40000,40000,90000]]",
          session
              .sql("select count(id), count(distinct id), sum(amount) from lake.db.t")
              .collectAsList()
              .toString());
      spark.stop();
      assertEquals(List.of(), spark.objects());
    }
  }
}
