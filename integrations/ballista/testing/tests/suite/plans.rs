//! The plans in DataFusion alone, as another engine would use them.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, collect, collect_partitioned};
use datafusion::prelude::{SessionConfig, SessionContext};
use dovetail::{Client, ErrorKind, Location, Tracker, WriterOptions};
use dovetail_ballista_testing::cluster::{files_in, scratch};
use dovetail_ballista_testing::rows::{lines, sorted};
use dovetail_ballista_testing::until;
use dovetail_datafusion::{Maps, ShuffleReadExec, ShuffleWriteExec, cause};
use futures::StreamExt;
use tempfile::TempDir;

const PARTITIONS: u32 = 5;
const MANY: &str = "SELECT value AS k, md5(CAST(value AS VARCHAR)) AS v FROM range(2000000)";

struct Engine {
    session: SessionContext,
    client: Client,
    tracker: Tracker,
    root: TempDir,
}

fn client_of(root: &TempDir) -> Client {
    Client::new([("root", root.path().to_str().unwrap()), ("lease.timeout", "off")]).unwrap()
}

impl Engine {
    fn new() -> Self {
        Self::with_pool(1 << 30)
    }

    fn with_pool(bytes: usize) -> Self {
        let runtime = RuntimeEnvBuilder::new().with_memory_limit(bytes, 1.0).build_arc().unwrap();
        let session = SessionContext::new_with_config_rt(
            SessionConfig::new().with_target_partitions(1),
            runtime,
        );
        let root = scratch();
        let client = client_of(&root);
        Self { session, tracker: Tracker::new(&client, "plans").unwrap(), client, root }
    }

    async fn plan(&self, sql: &str) -> Arc<dyn ExecutionPlan> {
        self.session.sql(sql).await.unwrap().create_physical_plan().await.unwrap()
    }

    async fn writer(&self, sql: &str) -> Arc<ShuffleWriteExec> {
        let input = self.plan(sql).await;
        let shuffle = self.tracker.register_shuffle(0, 1, PARTITIONS).unwrap();
        let maps = Maps { shuffle, first: 0, attempt: 0, options: WriterOptions::default() };
        let keys = vec![col("k", &input.schema()).unwrap()];
        Arc::new(ShuffleWriteExec::try_new(&self.client, input, keys, maps).unwrap())
    }

    async fn shuffle(&self, sql: &str) -> (Arc<ShuffleWriteExec>, Arc<ShuffleReadExec>) {
        let writer = self.writer(sql).await;
        let summary = collect(writer.clone(), self.session.task_ctx()).await.unwrap();
        let location = Location::from_bytes(summary[0].column(0).as_binary::<i32>().value(0));
        self.tracker.register(&location.unwrap(), b"").unwrap();
        let reader = ShuffleReadExec::new(&self.client, writer.input().schema(), self.plans());
        (writer, Arc::new(reader))
    }

    fn plans(&self) -> Vec<Vec<dovetail::Plan>> {
        (0..PARTITIONS).map(|it| vec![self.tracker.plan(0, [0], it..it + 1).unwrap()]).collect()
    }

    fn booked(&self) -> usize {
        self.session.runtime_env().memory_pool.reserved()
    }

    async fn lets_go_of_memory(&self) {
        assert_eq!(self.booked(), 0);
        let counters = || self.client.counters();
        until("the client's memory is free", async || {
            counters()["memory.used"] <= counters()["memory.idle"]
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_go_where_datafusions_own_repartitioning_puts_them_and_are_counted() {
    let sql = "SELECT value % 1000 AS k, arrow_cast(CAST(value % 3 AS VARCHAR), 'Dictionary(Int8, Utf8)'),
        arrow_cast(repeat('x', value % 30), 'Utf8View'), make_array(named_struct('n', nullif(value % 4, 0)))
        FROM range(50000)";
    let engine = Engine::new();
    let (writer, reader) = engine.shuffle(sql).await;
    let hash = Partitioning::Hash(writer.keys().to_vec(), PARTITIONS as usize);
    let own = Arc::new(RepartitionExec::try_new(engine.plan(sql).await, hash).unwrap());
    let rows = async |plan: Arc<dyn ExecutionPlan>| {
        let partitions = collect_partitioned(plan, engine.session.task_ctx()).await.unwrap();
        partitions.iter().map(|batches| sorted(lines(batches))).collect::<Vec<_>>()
    };
    assert!(rows(reader.clone()).await == rows(own).await);

    let [written, read] = [writer.metrics().unwrap(), reader.metrics().unwrap()];
    assert_eq!([written.output_rows(), read.output_rows()], [Some(50_000); 2]);
    let [stored, fetched] =
        [written, read].map(|it| it.sum_by_name("stored_bytes").unwrap().as_usize());
    assert!(stored > 0 && stored == fetched);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_books_memory_and_leaves_nothing_when_it_is_dropped() {
    let engine = Engine::new();
    let endless = engine.writer(&MANY.replace("2000000", "2000000000000")).await;
    let mut stream = endless.execute(0, engine.session.task_ctx()).unwrap();
    let writing = tokio::spawn(async move { stream.next().await });
    until("it has begun an object", async || !files_in(engine.root.path()).is_empty()).await;
    assert!(engine.booked() > 1 << 20);
    writing.abort();
    assert!(writing.await.unwrap_err().is_cancelled());
    engine.lets_go_of_memory().await;
    until("the object is gone", async || files_in(engine.root.path()).is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_leaves_most_of_a_small_pool_to_other_operators() {
    let engine = Engine::with_pool(4 << 20);
    let endless = engine.writer(&MANY.replace("2000000", "2000000000000")).await;
    let mut stream = endless.execute(0, engine.session.task_ctx()).unwrap();
    let writing = tokio::spawn(async move { stream.next().await });
    until("it holds more than the pool", async || {
        engine.client.counters()["memory.used"] > 8 << 20
    })
    .await;
    assert!((1..=512 << 10).contains(&engine.booked()));
    writing.abort();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_books_memory_until_it_is_dropped() {
    let engine = Engine::new();
    let mut stream = engine.shuffle(MANY).await.1.execute(0, engine.session.task_ctx()).unwrap();
    stream.next().await.unwrap().unwrap();
    assert!(engine.booked() > 0);
    drop(stream);
    engine.lets_go_of_memory().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_refuses_other_types_and_other_roots_and_names_a_lost_map() {
    let engine = Engine::new();
    let (writer, reader) = engine.shuffle("SELECT value AS k FROM range(100)").await;
    let read = async |reader| -> Result<Vec<RecordBatch>, _> {
        collect(reader, engine.session.task_ctx()).await
    };

    let strings = Schema::new(vec![Field::new("k", DataType::Utf8, false)]);
    let mistyped = ShuffleReadExec::new(&engine.client, strings.into(), engine.plans());
    assert!(read(Arc::new(mistyped)).await.unwrap_err().to_string().contains("the shuffle holds"));

    let stranger =
        ShuffleReadExec::new(&client_of(&scratch()), writer.input().schema(), engine.plans());
    let refusal = read(Arc::new(stranger)).await.unwrap_err();
    assert_eq!(cause(&refusal).unwrap().kind(), ErrorKind::InvalidArgument);

    files_in(engine.root.path()).iter().for_each(|object| std::fs::remove_file(object).unwrap());
    let loss = read(reader).await.unwrap_err();
    let loss = cause(&loss).unwrap();
    assert_eq!((loss.kind(), loss.output().unwrap().map), (ErrorKind::OutputLost, 0));
}
