package io.dovetail.workloads;

import io.trino.tpch.TpchColumn;
import io.trino.tpch.TpchEntity;
import io.trino.tpch.TpchTable;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Writes TPC-H's orders and lineitem as Parquet, with no tool outside the JVM. */
public final class DemoData {
  private static final double SCALE = 1;
  private static final int FILES = 8;

  private DemoData() {}

  public static void main(String[] arguments) {
    Path folder = new Options(arguments, "--data").path("--data");
    SparkConf conf = new SparkConf().set("spark.sql.datetime.java8API.enabled", "true");
    try (SparkSession spark = Engine.STOCK.start(conf)) {
      write(spark, "orders", folder);
      write(spark, "lineitem", folder);
    }
  }

  private static void write(SparkSession spark, String table, Path folder) {
    List<Integer> parts = IntStream.rangeClosed(1, FILES).boxed().toList();
    JavaRDD<Row> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(parts, FILES)
            .flatMap(part -> generate(TpchTable.getTable(table), part));
    StructType schema = new StructType();
    for (TpchColumn<?> column : TpchTable.getTable(table).getColumns()) {
      schema = schema.add(column.getColumnName(), type(column), false);
    }
    spark.createDataFrame(rows, schema).write().parquet(folder.resolve(table).toString());
  }

  private static <E extends TpchEntity> Iterator<Row> generate(TpchTable<E> table, int part) {
    System.out.printf("  %s, part %d of %d%n", table.getTableName(), part, FILES);
    List<TpchColumn<E>> columns = table.getColumns();
    return StreamSupport.stream(table.createGenerator(SCALE, part, FILES).spliterator(), false)
        .map(entity -> row(columns, entity))
        .iterator();
  }

  private static <E extends TpchEntity> Row row(List<TpchColumn<E>> columns, E entity) {
    Object[] values = new Object[columns.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = value(columns.get(i), entity);
    }
    return RowFactory.create(values);
  }

  private static DataType type(TpchColumn<?> column) {
    return switch (column.getType().getBase()) {
      case IDENTIFIER -> DataTypes.LongType;
      case INTEGER -> DataTypes.IntegerType;
      case DATE -> DataTypes.DateType;
      case DOUBLE -> DataTypes.createDecimalType(12, 2);
      case VARCHAR -> DataTypes.StringType;
    };
  }

  private static <E extends TpchEntity> Object value(TpchColumn<E> column, E entity) {
    return switch (column.getType().getBase()) {
      case IDENTIFIER -> column.getIdentifier(entity);
      case INTEGER -> column.getInteger(entity);
      case DATE -> LocalDate.ofEpochDay(column.getDate(entity));
      case DOUBLE -> BigDecimal.valueOf(Math.round(column.getDouble(entity) * 100), 2);
      case VARCHAR -> column.getString(entity);
    };
  }
}
