CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    operation TEXT NOT NULL,
    arguments TEXT NOT NULL,
    context_name TEXT,
    fingerprint TEXT,  -- Of the text and chunks that it began with.
    status TEXT NOT NULL,
    progress TEXT NOT NULL DEFAULT '{}',
    result TEXT,
    created REAL NOT NULL
);

-- A context has a name, or is the private input of an unfinished job.
CREATE TABLE contexts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT UNIQUE,
    job_id TEXT UNIQUE REFERENCES jobs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    size INTEGER NOT NULL,
    length INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    documents INTEGER NOT NULL,
    filtered INTEGER NOT NULL,
    recipe TEXT NOT NULL,  -- How its files were read; a load with the same one may reuse them.
    created REAL NOT NULL
);
CREATE INDEX contexts_by_hash ON contexts (hash);

CREATE TABLE layouts (
    context_id INTEGER PRIMARY KEY REFERENCES contexts ON DELETE CASCADE,
    line_index BLOB NOT NULL,
    entries TEXT NOT NULL,
    omitted TEXT NOT NULL
);

CREATE TABLE chunks (
    context_id INTEGER PRIMARY KEY REFERENCES contexts ON DELETE CASCADE,
    strategy TEXT NOT NULL,
    count INTEGER NOT NULL,
    hash TEXT NOT NULL,
    offsets BLOB NOT NULL  -- Start and end of each, then of its header, as little-endian int64.
);

CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    result TEXT NOT NULL,
    metadata TEXT NOT NULL,
    created REAL NOT NULL
);
CREATE INDEX results_by_name ON results (name, id);
