CREATE TABLE IF NOT EXISTS files (
    source TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    digest BLOB,
    problem TEXT
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL,  -- of what is embedded
    source TEXT NOT NULL,
    page INTEGER,
    heading TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS passages_by_source ON passages (source);
CREATE INDEX IF NOT EXISTS passages_by_digest ON passages (digest);

-- Only which passages have a term. Its terms come ready made, with spaces between them.
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (
    list, content='', columnsize=0, detail=none, tokenize="ascii tokenchars '_'"
);
-- Merging as it goes would write each term again and again, so `index.merge` does it at the end.
INSERT INTO terms (terms, rank) VALUES ('automerge', 0), ('crisismerge', 1000);
CREATE VIRTUAL TABLE IF NOT EXISTS holders USING fts5vocab (terms, row);

CREATE TABLE IF NOT EXISTS vectors (
    digest BLOB NOT NULL,
    model TEXT NOT NULL,
    unused_since REAL,
    signs BLOB NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (digest, model)
);
