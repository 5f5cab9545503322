"""Fill a folder with two shops' sample orders and sign-in tokens, and print the tokens."""

import json
import secrets
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

NOTE = "Paid with 4111 1111 1111 1111."

folder = Path(sys.argv[1])
folder.mkdir(mode=0o700)
people = {}
for tenant, total in (("north", 250), ("south", 900)):
    with closing(sqlite3.connect(folder / f"{tenant}.db")) as db, db:
        db.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, customer TEXT, total INTEGER, refunded INTEGER, note)")
        db.execute("INSERT INTO orders VALUES ('A1', 'customer', ?, 0, ?)", (total, NOTE))
    for name, role in (("customer", "customer"), ("manager", "manager"), ("deputy", "manager")):
        people[secrets.token_urlsafe()] = [tenant, name, [role]]
(folder / "people.json").write_text(json.dumps(people))
print(json.dumps({f"{tenant}/{name}": token for token, (tenant, name, _) in people.items()}, indent=2))
