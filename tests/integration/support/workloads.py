"""Short jobs for real programs. Each allocates a lot, and prints the same every time."""

PYTHON_SCRIPT = """
import concurrent.futures, ctypes, hashlib, json, multiprocessing, sqlite3, subprocess, zlib

def digest(seed):
    text = json.dumps([{"n": n * seed, "s": str(n)} for n in range(2000)])
    return hashlib.sha256(zlib.compress(repr(json.loads(text)).encode())).hexdigest()

database = sqlite3.connect(":memory:")
database.create_function("digest", 1, digest)
print(database.execute("select digest(7)").fetchall())
with concurrent.futures.ThreadPoolExecutor(3) as threads:
    print(list(threads.map(digest, range(3))))
with multiprocessing.Pool(2) as workers:
    print(workers.map(digest, range(2)))
print(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda n: len(digest(n)))(1))
print(subprocess.check_output(["echo", "child"]))
"""

NODE_SCRIPT = """
const { Worker } = require("worker_threads");
const hash = require("crypto").createHash("sha256");
for (let n = 0; n < 10000; n++)
    hash.update(Buffer.alloc(200 + n % 99)).update(JSON.stringify({ n }).replace(/\\d/g, "$&."));
console.log(hash.digest("hex"), require("child_process").execSync("echo child").toString());
require("zlib").gzip("x".repeat(1e6), (error, packed) => {
    new Worker(`console.log(${packed.length})`, { eval: true });
});
"""

GIT_SCRIPT = """
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_DATE="1700000000 +0000" GIT_COMMITTER_DATE="1700000000 +0000"
git init --quiet --initial-branch=main .
for round in 1 2 3; do
    for name in 1 2 3 4 5 6; do seq "$name" "$round" 3000 >"file$name"; done
    git add .
    git -c user.name=Test -c user.email=test@example.org commit --quiet --message="Round $round"
done
git gc --quiet
git fsck --no-progress
git log --patch
git grep --threads=2 --count 77
"""

GCC_SCRIPT = """
cat >sum.c <<END
#include <stdio.h>
int main(void) { long sum = 0; for (int n = 0; n < 999; n++) sum += n * n % 7; printf("%ld", sum); }
END
gcc -O2 -o sum sum.c
./sum
cksum sum
"""

# Run each in an empty folder.
WORKLOADS = {
    "python3": ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c", PYTHON_SCRIPT],
    "node": ["node", "--eval", NODE_SCRIPT],
    "git": ["sh", "-ec", GIT_SCRIPT],
    "gcc": ["sh", "-ec", GCC_SCRIPT],
}
