//! `tpch demo` runs one join. `tpch bench ROUNDS CONTENDER...` times all 22 queries on `stock`
//! Ballista and on Dovetail with a `local` or `cloud` root, and compares them with the first.

use std::env;
use std::time::Instant;

use datafusion::prelude::SessionContext;
use dovetail_ballista_testing::cluster::{Cluster, Recipe};
use dovetail_ballista_testing::stores::Store;
use dovetail_ballista_testing::tpch::{self, QUERIES};
use dovetail_ballista_testing::until;

/// A join of customers, orders and their lines.
const DEMO_QUERY: usize = 3;

struct Contender {
    name: String,
    session: SessionContext,
    cluster: Cluster,
    store: Option<Store>,
    /// For each query, one for each round.
    seconds: Vec<Vec<f64>>,
}

impl Contender {
    async fn start(name: &str) -> Self {
        let store = match name {
            "stock" => None,
            "local" => Some(Store::folder()),
            "cloud" => Some(Store::cloud()),
            _ => panic!("{name} is none of stock, local and cloud"),
        };
        let recipe = Recipe {
            // Ballista's files stay, to be measured.
            scheduler_flags: vec!["--finished-job-data-clean-up-interval-seconds=0"],
            executor_flags: vec!["--vcores=1"],
            ..store.as_ref().map(Store::recipe).unwrap_or_default()
        };
        let cluster = recipe.start().await;
        let session = tpch::with_tables(cluster.session(&[]).await).await;
        Self {
            name: name.to_owned(),
            session,
            cluster,
            store,
            seconds: vec![vec![]; QUERIES.count()],
        }
    }

    fn median(&self, query: usize) -> f64 {
        let mut seconds = self.seconds[query - 1].clone();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    }
}

async fn demo() {
    let Contender { session, cluster, store, .. } = &Contender::start("local").await;
    println!("A scheduler and two executors are running. TPC-H query {DEMO_QUERY} at scale 1:");
    session.sql(&tpch::text(DEMO_QUERY)).await.unwrap().show().await.unwrap();
    until("the job has ended", async || cluster.log("scheduler").contains(" shuffled ")).await;
    store.as_ref().unwrap().becomes_empty().await;
    println!(
        "It shuffled {} bytes through Dovetail, whose root is empty again.",
        cluster.shuffled_bytes()
    );
}

/// Contenders take turns at each query, so that a drift in the machine's speed hits all alike.
async fn bench(rounds: usize, names: &[&str]) {
    let mut contenders = Vec::new();
    for name in names {
        contenders.push(Contender::start(name).await);
    }
    let mut bytes = Vec::new();
    for round in 0..=rounds {
        for query in QUERIES {
            let mut expected = None;
            for contender in &mut contenders {
                let start = Instant::now();
                let batches = tpch::run(&contender.session, query).await;
                contender.seconds[query - 1]
                    .extend((round > 0).then(|| start.elapsed().as_secs_f64()));
                let answer = tpch::lines(query, &batches);
                assert_eq!(expected.get_or_insert(answer.clone()), &answer, "query {query}");
            }
        }
        // The first round warms up, and is not timed.
        for contender in contenders.iter().filter(|_| round == 0) {
            if let Some(store) = &contender.store {
                store.becomes_empty().await;
                print!("{}", store.control("counts"));
            }
            bytes.push(contender.cluster.shuffled_bytes() as f64);
        }
    }
    for query in QUERIES {
        let cells = contenders.iter().map(|it| format!("{} {:.3} s", it.name, it.median(query)));
        println!("q{query:<3} {}", cells.collect::<Vec<_>>().join("   "));
    }
    let total = |contender: &Contender| QUERIES.map(|query| contender.median(query)).sum::<f64>();
    for (contender, own_bytes) in contenders.iter().zip(&bytes) {
        println!(
            "{}: {:.1} s, {:.2} times the speed of {}; {:.0} MB, {:.2} of its bytes",
            contender.name,
            total(contender),
            total(&contenders[0]) / total(contender),
            names[0],
            own_bytes / 1e6,
            own_bytes / bytes[0],
        );
    }
}

#[tokio::main]
async fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo().await,
        ["bench", rounds, names @ ..] => {
            bench(rounds.parse().expect("a number of rounds"), names).await
        }
        _ => panic!("usage: tpch demo | tpch bench ROUNDS CONTENDER..."),
    }
}
