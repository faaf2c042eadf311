CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    operation TEXT NOT NULL,
    arguments TEXT NOT NULL,
    context_name TEXT,
    fingerprint TEXT,  -- Of the text and chunks that it began with.
    model TEXT,
    layout TEXT,  -- Its text's size, and where the documents lie, for views of the trace.
    status TEXT NOT NULL,
    progress TEXT NOT NULL DEFAULT '{}',
    result TEXT,
    created REAL NOT NULL
);
CREATE INDEX jobs_by_status ON jobs (status);

-- The named contexts and results that a job reads, each with the version that it began with.
CREATE TABLE job_inputs (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    version TEXT NOT NULL,
    PRIMARY KEY (kind, name, job_id)
) WITHOUT ROWID;
CREATE INDEX inputs_by_job ON job_inputs (job_id);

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
    omitted TEXT NOT NULL,
    watched TEXT NOT NULL  -- The stamps of the paths that it was read from.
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

-- A reply is kept while a context or a job that asked for it is.
CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL, created REAL NOT NULL);
CREATE TABLE reply_owners (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (owner, key)
) WITHOUT ROWID;
CREATE INDEX owners_by_key ON reply_owners (key);
CREATE TRIGGER free_reply AFTER DELETE ON reply_owners BEGIN
    DELETE FROM replies
    WHERE key = old.key AND NOT EXISTS (SELECT 1 FROM reply_owners WHERE key = old.key);
END;
CREATE TRIGGER free_replies_of_job AFTER DELETE ON jobs BEGIN
    DELETE FROM reply_owners WHERE owner = 'job ' || old.id;
END;

CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    key TEXT NOT NULL,
    model TEXT NOT NULL,
    label TEXT NOT NULL,
    outcome TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    cost REAL,
    billed INTEGER NOT NULL,
    seconds REAL NOT NULL,
    lanes INTEGER NOT NULL,  -- Calls in flight when it was sent.
    at REAL NOT NULL
);
CREATE INDEX calls_by_job ON calls (job_id, id);
CREATE INDEX calls_by_model ON calls (model, id);

-- Results that one operation wrote as a whole, and what it says of them.
CREATE TABLE result_tables (name TEXT PRIMARY KEY, about TEXT NOT NULL);

-- The contexts and tables of results that are kept because they lost the name `original`.
CREATE TABLE versions (
    kind TEXT NOT NULL,
    name TEXT PRIMARY KEY,
    original TEXT NOT NULL,
    number INTEGER NOT NULL,
    size INTEGER NOT NULL,
    replaced REAL NOT NULL
);
CREATE INDEX versions_by_original ON versions (original);

CREATE TABLE work (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    payload TEXT NOT NULL,
    items INTEGER NOT NULL,
    leased_until REAL NOT NULL DEFAULT 0
);
CREATE INDEX open_work ON work (job_id, id) WHERE items > 0;

-- What jobs have left with vendors in the tier "batch".
CREATE TABLE batches (
    id TEXT PRIMARY KEY,
    job_id TEXT,  -- NULL once the job is deleted; the row stays until the vendor's copy is too.
    stage TEXT NOT NULL,
    cancelled INTEGER NOT NULL DEFAULT 0,
    facts TEXT NOT NULL,
    calls TEXT NOT NULL
);
CREATE TRIGGER cancel_batches_of_job AFTER DELETE ON jobs BEGIN
    DELETE FROM batches WHERE job_id = old.id AND stage = 'deleted';
    UPDATE batches SET job_id = NULL, cancelled = 1, calls = '{}' WHERE job_id = old.id;
END;
