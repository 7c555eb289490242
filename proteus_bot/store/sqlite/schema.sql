-- Scheduling only. SQLite rewrites a row whole, so a renewal must not sit beside a large state.
CREATE TABLE IF NOT EXISTS sessions (
    id      TEXT PRIMARY KEY,
    lane    TEXT NOT NULL,
    due     REAL,                       -- NULL while idle
    token   TEXT,                       -- NULL unless held
    number  INTEGER,                    -- the holder's last commit
    arrived INTEGER NOT NULL DEFAULT 0, -- an item came during the hold
    strikes INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS sessions_by_due ON sessions (lane, due) WHERE due IS NOT NULL;

CREATE TABLE IF NOT EXISTS states (session TEXT PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE IF NOT EXISTS history (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    body    BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS history_by_session ON history (session);

CREATE TABLE IF NOT EXISTS items (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    sender  TEXT NOT NULL,
    at      REAL NOT NULL,
    body    BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS items_by_session ON items (session);

CREATE TABLE IF NOT EXISTS records (
    scope   TEXT NOT NULL,
    key     BLOB NOT NULL,
    expires REAL,
    value   BLOB NOT NULL,
    PRIMARY KEY (scope, key)
);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires) WHERE expires IS NOT NULL;

CREATE TABLE IF NOT EXISTS counters (
    key     TEXT PRIMARY KEY,
    expires REAL NOT NULL,
    value   INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS counters_by_expiry ON counters (expires);

CREATE TABLE IF NOT EXISTS dedupe (key TEXT PRIMARY KEY, expires REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS dedupe_by_expiry ON dedupe (expires);

-- Throttles; the table's name is part of the format. A booking expires when it opens again.
CREATE TABLE IF NOT EXISTS gates (key TEXT PRIMARY KEY, expires REAL NOT NULL) WITHOUT ROWID;
