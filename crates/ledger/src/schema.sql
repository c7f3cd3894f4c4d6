-- Times are milliseconds since 1970. A column named for a type of weir-core holds it as JSON.
-- Every query that a decision makes is bounded by open work or by a window of time, never by history.

-- All that happened, in order. Rows are never changed or removed.
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    event TEXT NOT NULL
);

CREATE TABLE sessions (
    session INTEGER PRIMARY KEY,
    -- own, imported or judge
    role TEXT NOT NULL,
    agent TEXT NOT NULL,
    work TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    tier INTEGER NOT NULL,
    priority TEXT NOT NULL,
    category TEXT NOT NULL,
    lane TEXT,
    pool TEXT,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    outcome TEXT,
    grade REAL,
    cost_usd REAL,
    tokens INTEGER,
    branch TEXT,
    note TEXT,
    model TEXT,
    -- Kept while the session may still report: while it runs, and once it is lost.
    lease TEXT,
    -- The arm of each experiment that it was part of.
    arms TEXT
);
CREATE UNIQUE INDEX one_lease_for_each_work ON sessions (work) WHERE ended_at IS NULL;
CREATE UNIQUE INDEX imported_once ON sessions (agent, work) WHERE role = 'imported';
CREATE INDEX sessions_by_work ON sessions (work, session) WHERE role = 'own';
CREATE INDEX sessions_by_time ON sessions (started_at, session);
CREATE INDEX sessions_by_agent ON sessions (agent, started_at, outcome);
CREATE INDEX sessions_by_lane ON sessions (lane, started_at) WHERE lane IS NOT NULL;
CREATE INDEX sessions_by_pool ON sessions (pool, started_at, ended_at, outcome, kind, priority, cost_usd) WHERE pool IS NOT NULL;
CREATE INDEX grades ON sessions (category, started_at, session, grade) WHERE grade IS NOT NULL;

-- The decision behind each session and the facts that it was made from, as compressed JSON.
CREATE TABLE claims (
    session INTEGER PRIMARY KEY,
    claim BLOB NOT NULL
);

-- In how many claims each term or rule fired, and in how many it changed the choice.
CREATE TABLE effects (
    name TEXT PRIMARY KEY,
    fired INTEGER NOT NULL,
    decisive INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE work (
    work TEXT PRIMARY KEY,
    -- What is awaited: review, closing, or the sight of it closed.
    awaits TEXT,
    since INTEGER NOT NULL,
    memory TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX work_awaited ON work (awaits, since) WHERE awaits IS NOT NULL;

CREATE TABLE agents (
    agent TEXT PRIMARY KEY,
    changed_at INTEGER NOT NULL,
    health TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE pools (
    pool TEXT PRIMARY KEY,
    meter TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE offers (
    number INTEGER PRIMARY KEY,
    dispatch_key TEXT UNIQUE,
    -- open, accepted or lapsed
    state TEXT NOT NULL,
    settled_at INTEGER,
    session INTEGER,
    offer TEXT NOT NULL,
    -- The work's full text, for a machine whose tracker lacks it.
    body TEXT NOT NULL
);
CREATE INDEX open_offers ON offers (number) WHERE state = 'open';
CREATE INDEX settled_offers ON offers (settled_at);

-- Work that was dispatched as a prompt, until it is accepted.
CREATE TABLE prompts (
    id TEXT PRIMARY KEY,
    created_at INTEGER NOT NULL,
    body TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE routes (
    position INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    target TEXT
);

-- Small things that the program keeps between runs, such as how far a history feed has been imported.
CREATE TABLE marks (
    name TEXT PRIMARY KEY,
    mark TEXT NOT NULL
) WITHOUT ROWID;
