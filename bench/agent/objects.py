"""Builds, serialises and indexes small objects. With PYTHONMALLOC=malloc each is an allocation."""

import json

total = 0
for _ in range(4):
    records = [{"id": i, "name": f"user-{i}", "tags": [str(i % 97), str(i * 31)], "score": i / 3}
               for i in range(10000)]
    index = {record["name"].upper(): tuple(record["tags"]) for record in json.loads(json.dumps(records))}
    total += len(" ".join(sorted(index)).split("-"))
print(total)
