// The tour of ../tour.txt, with Google's Node client.
import assert from "node:assert";
import { Bigtable, SqlTypes } from "@google-cloud/bigtable";

const bigtable = new Bigtable({ projectId: "local", metricsEnabled: false });
const instance = bigtable.instance("local");
const pages = instance.table("pages");

const say = (step, words) => console.log(`${step}: ${words.join(" ")}`);
const cell = (family, millis, value) => ({
  [family]: { name: { value, timestamp: new Date(millis) } },
});
const cells = (rows) =>
  rows.flatMap((row) => row.data.cells.name.map(({ value }) => `${row.id}=${value}`));
const ids = async (listing) => (await listing)[0].map(({ id }) => id);

await pages.create({
  families: [{ name: "cells", rule: { versions: 2 } }, "old"],
  splits: [Buffer.from("m")],
});
await pages.createFamily("extra");
await pages.family("old").delete();
say("tables", await ids(instance.getTables()));
say("families", (await ids(pages.getFamilies())).sort());

const keys = ["a1", "a2", "b1", "m1", "z1"];
await pages.insert(keys.map((key) => ({ key, data: cell("cells", 1, `was-${key}`) })));
await pages.row("a1").save(cell("cells", 2, "newer"));

const newest = [{ column: { name: /n.*/, cellLimit: 1 } }];
say("filtered", cells((await pages.getRows({ prefix: "a", filter: newest }))[0]));
// Only the generated layer can ask for a reversed scan.
const reqOpts = { tableName: pages.name, reversed: true, rowsLimit: 3 };
const scan = await bigtable.request({ client: "BigtableClient", method: "readRows", reqOpts }).toArray();
const starts = scan.flatMap(({ chunks }) => chunks.map(({ rowKey }) => `${rowKey}`));
say("reversed", [...new Set(starts.filter(Boolean))]);

const [statement] = await instance.prepareStatement({
  query: "SELECT CAST(cells['name'] AS STRING) AS name FROM pages WHERE _key < @stop",
  parameterTypes: { stop: SqlTypes.Bytes() },
});
const names = async (end) => {
  const parameters = { stop: Buffer.from(end) };
  const [rows] = await instance.executeQuery({ preparedStatement: statement, parameters });
  return rows.map((row) => row.get("name"));
};
assert.deepEqual([await names("b"), await names("a")], [["newer", "was-a2"], []]);

const swap = async () => {
  const onMatch = [{ method: "insert", data: cell("cells", 2, "swapped") }];
  return (await pages.row("b1").filter([...newest, { value: "was-b1" }], { onMatch }))[0];
};
say("conditions", [await swap(), await swap()]);
say("changed", cells((await pages.getRows({ keys: ["b1"], filter: newest }))[0]));
const increment = async (amount) => (await pages.row("m1").increment("extra:hits", amount))[0];
say("counter", [await increment(5), await increment(-2)]);

await pages
  .row("a1")
  .save(cell("old", 1, "x"))
  .catch(({ errors }) => say("missing family", [errors[0].code === 5 ? "NOT_FOUND" : errors[0]]));

const [backup, creation] = await instance
  .cluster("local-c1")
  .createBackup("nightly", { table: pages, expireTime: new Date(Date.now() + 86_400_000) });
await creation.promise();

const large = Buffer.alloc(100 << 20, "0123456789");
await pages.row("a3").save(cell("extra", 1, large));
const [[, row]] = await pages.getRows({ keys: ["a2", "a3"], decode: false });
const read = row.data.extra.name[0].value;
say("large value", [read.length, "bytes,", read.equals(large) ? "intact" : "changed"]);

// This client decodes each piece of a value by itself.
for (const text of ["€".repeat(400_000), `a${"€".repeat(2_000_000)}`]) {
  await pages.row("a4").save(cell("extra", 1, text));
  const [[{ data }]] = await pages.getRows({ keys: ["a4"] });
  assert(data.extra.name[0].value === text, "long text was changed");
}

say("splits", (await pages.sampleRowKeys())[0].map(({ key }) => `${key}`).filter(Boolean));
await pages.deleteRows("a");
say("after dropping a prefix", await ids(pages.getRows()));

await pages.delete();
const [restored, restoration] = await backup.restoreTo({ tableId: "restored" });
await restoration.promise();
say("restored", await ids(restored.getRows()));
say("tables", await ids(instance.getTables()));
await bigtable.close();
