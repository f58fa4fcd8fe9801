//! The data steps of ../tour.txt, with the crate `bigtable_rs`.

use bigtable_rs::bigtable::{BigTable, BigTableConnection, Error, RowCell};
use bigtable_rs::google::bigtable::v2::{
    self as pb, read_modify_write_rule::Rule, row_filter::Filter,
};

const TABLE: &str = "projects/local/instances/local/tables/pages";

type Rows = Vec<(Vec<u8>, Vec<RowCell>)>;

fn say(step: &str, words: impl IntoIterator<Item = impl ToString>) {
    let words: Vec<_> = words.into_iter().map(|word| word.to_string()).collect();
    println!("{step}: {}", words.join(" "));
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn first_cells(rows: &Rows) -> impl Iterator<Item = String> {
    rows.iter().map(|(key, cells)| format!("{}={}", text(key), text(&cells[0].value)))
}

fn set(family: &str, millis: i64, value: impl Into<Vec<u8>>) -> pb::Mutation {
    let cell = pb::mutation::SetCell {
        family_name: family.into(),
        column_qualifier: "name".into(),
        timestamp_micros: millis * 1000,
        value: value.into(),
    };
    pb::Mutation { mutation: Some(pb::mutation::Mutation::SetCell(cell)), ..Default::default() }
}

fn filter(kind: Filter) -> pb::RowFilter {
    pb::RowFilter { filter: Some(kind) }
}

fn newest_and(other: Filter) -> Option<pb::RowFilter> {
    let filters = vec![filter(Filter::CellsPerColumnLimitFilter(1)), filter(other)];
    Some(filter(Filter::Chain(pb::row_filter::Chain { filters })))
}

fn scan() -> pb::ReadRowsRequest {
    pb::ReadRowsRequest { table_name: TABLE.into(), ..Default::default() }
}

async fn read(client: &mut BigTable, key: &str) -> Result<Rows, Error> {
    let rows = Some(pb::RowSet { row_keys: vec![key.into()], row_ranges: vec![] });
    client.read_rows(pb::ReadRowsRequest { rows, ..scan() }).await
}

async fn write(
    client: &mut BigTable,
    key: &str,
    mutations: Vec<pb::Mutation>,
) -> Result<(), Error> {
    let (table_name, row_key) = (TABLE.into(), key.into());
    let request = pb::MutateRowRequest { table_name, row_key, mutations, ..Default::default() };
    client.mutate_row(request).await.map(drop)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::var("BIGTABLE_EMULATOR_HOST")?;
    let connection =
        BigTableConnection::new_with_emulator(&address, "local", "local", false, 1, None)?;
    let client = &mut connection.client();

    let entries = ["a1", "a2", "b1", "m1", "z1"].map(|key| pb::mutate_rows_request::Entry {
        row_key: key.into(),
        mutations: vec![set("cells", 1, format!("was-{key}"))],
        ..Default::default()
    });
    let (table_name, entries) = (TABLE.into(), entries.into());
    let batch = pb::MutateRowsRequest { table_name, entries, ..Default::default() };
    let mut results = client.mutate_rows(batch).await?;
    while results.message().await?.is_some() {}
    write(client, "a1", vec![set("cells", 2, "newer")]).await?;

    let filter = newest_and(Filter::ColumnQualifierRegexFilter("n.*".into()));
    let filtered = pb::ReadRowsRequest { filter, ..scan() };
    say("filtered", first_cells(&client.read_rows_with_prefix(filtered, "a".into()).await?));
    let reversed = pb::ReadRowsRequest { reversed: true, rows_limit: 3, ..scan() };
    say("reversed", client.read_rows(reversed).await?.iter().map(|(key, _)| text(key)));

    let swap = pb::CheckAndMutateRowRequest {
        table_name: TABLE.into(),
        row_key: "b1".into(),
        predicate_filter: newest_and(Filter::ValueRegexFilter("was-b1".into())),
        true_mutations: vec![set("cells", 2, "swapped")],
        ..Default::default()
    };
    let first = client.check_and_mutate_row(swap.clone()).await?;
    let second = client.check_and_mutate_row(swap).await?;
    say("conditions", [first.predicate_matched, second.predicate_matched]);
    say("changed", first_cells(&read(client, "b1").await?));

    let mut totals = vec![];
    for amount in [5, -2] {
        let rules = vec![pb::ReadModifyWriteRule {
            family_name: "extra".into(),
            column_qualifier: "hits".into(),
            rule: Some(Rule::IncrementAmount(amount)),
        }];
        let (table_name, row_key) = (TABLE.into(), "m1".into());
        let request =
            pb::ReadModifyWriteRowRequest { table_name, row_key, rules, ..Default::default() };
        let row = client.get_client().read_modify_write_row(request).await?.into_inner().row;
        let value = &row.ok_or("no row")?.families[0].columns[0].cells[0].value;
        totals.push(i64::from_be_bytes(value[..].try_into()?));
    }
    say("counter", totals);

    match write(client, "a1", vec![set("old", 1, "x")]).await {
        Err(Error::RpcError(status)) if status.code() as i32 == 5 => {
            say("missing family", ["NOT_FOUND"])
        }
        other => say("missing family", [format!("{other:?}")]),
    }

    // The crate decodes each response by itself, and takes 4 MiB unless it is told otherwise.
    let versions = (1..=36).map(|millis| set("extra", millis, [b'x'; 100_000]));
    write(client, "a4", versions.collect()).await?;
    assert_eq!(read(client, "a4").await?[0].1.len(), 36);
    assert_eq!(client.read_rows(scan()).await?.len(), 6);

    client.configure_inner_client(|inner| inner.max_decoding_message_size(usize::MAX));
    let large = b"0123456789".repeat(10 << 20);
    write(client, "a3", vec![set("extra", 1, large.clone())]).await?;
    let value = &read(client, "a3").await?[0].1[0].value;
    let verdict = if *value == large { "intact" } else { "changed" };
    println!("large value: {} bytes, {verdict}", value.len());

    let request = pb::SampleRowKeysRequest { table_name: TABLE.into(), ..Default::default() };
    let (mut samples, mut splits) = (client.sample_row_keys(request).await?, vec![]);
    while let Some(sample) = samples.message().await? {
        splits.push(text(&sample.row_key));
    }
    say("splits", splits.iter().filter(|key| !key.is_empty()));
    Ok(())
}
