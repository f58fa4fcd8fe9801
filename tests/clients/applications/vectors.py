# /// script
# dependencies = ["langchain-google-bigtable==0.8.0"]
# ///
"""LangChain's vector store, which searches with SQL."""

import langchain_google_bigtable as store
from langchain_core.embeddings import Embeddings
from langchain_google_bigtable.async_vector_store import QueryParameters

PLACES = {"north": (0, 1), "northeast": (2, 2), "east": (1, 0), "south": (0, -1), "up": (-3e-5, 9)}


class Compass(Embeddings):
    def embed_query(self, text):
        return [float(each) for each in PLACES[text]] * 384

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


store.init_vector_store_table("local", "vectors", "local")
mappings = [
    store.VectorMetadataMapping("letters", store.Encoding.INT_BIG_ENDIAN),
    store.VectorMetadataMapping("name", store.Encoding.UTF8),
]
vectors = store.BigtableVectorStore.create_sync(
    "local", "vectors", Compass(), "places", project_id="local", metadata_mappings=mappings
)
names = list(PLACES)[:4]
vectors.add_texts(names, [{"letters": len(name), "name": name} for name in names], ids=names)


def search(step, find=vectors.similarity_search, **options):
    found = find("up", k=2, query_parameters=QueryParameters(**options))
    print(f"{step}:", *(document.page_content for document in found))


search("cosine")
search("euclidean", distance_strategy=store.DistanceStrategy.EUCLIDEAN)
search("diverse", vectors.max_marginal_relevance_search)
search("by key", filters={"RowKeyFilter": "s"})
search(
    "by value", filters={"ColumnValueFilter": {"letters": {"<=": 5}, "name": {"nin": ["north"]}}}
)
search("by text", filters={"ColumnValueFilter": {"name": {"contains": "ast", "like": "^e"}}})
columns = {
    "ColumnQualifiers": ["name"],
    "ColumnQualifierPrefix": "let",
    "ColumnQualifierRegex": "e$",
}
search("by columns", filters=columns)
vectors.delete(["north"])
search("after deleting")
