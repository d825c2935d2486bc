#!/bin/sh
# Prints 600 transactions for SQLite. Three of them write 20 MB, and the others 100 bytes.
echo 'PRAGMA journal_mode=WAL; CREATE TABLE t(x);'
for i in $(seq 600); do
    echo "INSERT INTO t VALUES (zeroblob($((i % 200 ? 100 : 20000000))));"
done
