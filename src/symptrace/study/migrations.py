"""The schema of the study file. Migration N upgrades a file to schema version N.

Never edit the SQL of a released migration, not even its whitespace: opening a file compares the stored statements with
these. Append a migration instead.
"""

APPLICATION_ID = int.from_bytes(b"SyTr", "big")

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        # AUTOINCREMENT never reuses an id, so a stale page cannot address another participant.
        # `revision` gets a random value when the posts or scores change. `summary.py` writes the columns after it.
        """CREATE TABLE participants (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL UNIQUE COLLATE NOCASE,
            consent_date TEXT, period_start TEXT, period_end TEXT,
            weights TEXT, revision INTEGER,
            posts INTEGER, assessed INTEGER, first TEXT, last TEXT,
            found TEXT, unreviewed INTEGER, unreviewed_suicidal INTEGER,
            earlier INTEGER, earlier_found INTEGER, recent INTEGER, recent_found INTEGER
        )""",
        """CREATE TABLE posts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE,
            digest TEXT NOT NULL, source_id TEXT, time INTEGER, kind TEXT NOT NULL,
            assessed INTEGER NOT NULL DEFAULT 1,
            title TEXT NOT NULL, text TEXT NOT NULL,
            UNIQUE (participant, digest)
        )""",
        "CREATE INDEX posts_in_order ON posts (participant, time, assessed)",
        """CREATE TABLE evidence (
            post INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE,
            field TEXT NOT NULL CHECK (field IN ('title', 'text')),
            start INTEGER NOT NULL, "end" INTEGER NOT NULL, symptom TEXT NOT NULL,
            score REAL NOT NULL,
            PRIMARY KEY (post, field, start, "end", symptom)
        ) WITHOUT ROWID""",
        """CREATE TABLE reviews (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            participant INTEGER NOT NULL,
            post INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE,
            field TEXT NOT NULL CHECK (field IN ('title', 'text')),
            start INTEGER NOT NULL, "end" INTEGER NOT NULL, symptom TEXT NOT NULL,
            verdict TEXT CHECK (verdict IN ('confirmed', 'rejected', 'relabelled')),
            relabel TEXT, missed INTEGER NOT NULL, note TEXT NOT NULL, time INTEGER NOT NULL
        )""",
        'CREATE INDEX reviews_of_sentence ON reviews (post, field, start, "end", symptom)',
        "CREATE INDEX reviews_of_participant ON reviews (participant)",
        """CREATE TABLE log (
            time INTEGER NOT NULL, event TEXT NOT NULL,
            participant INTEGER REFERENCES participants ON DELETE CASCADE
        )""",
    ),
    (
        "ALTER TABLE participants ADD suicidal_rejected INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE participants ADD suicidal_relabelled INTEGER NOT NULL DEFAULT 0",
        # Digests of the wordings that a post had in other exports, which make a repeated import idempotent.
        """CREATE TABLE other_digests (
            post INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE, digest TEXT NOT NULL,
            PRIMARY KEY (post, digest)
        ) WITHOUT ROWID""",
        "ALTER TABLE posts ADD language TEXT",
        # The arguments of `profiles.is_risk_present`.
        "ALTER TABLE participants ADD risk_score_max REAL NOT NULL DEFAULT 0",
        "ALTER TABLE participants ADD risk_score_sum REAL NOT NULL DEFAULT 0",
        """CREATE TABLE near_misses (
            post INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE,
            field TEXT NOT NULL CHECK (field IN ('title', 'text')),
            start INTEGER NOT NULL, "end" INTEGER NOT NULL, symptom TEXT NOT NULL,
            score REAL NOT NULL, threshold REAL NOT NULL,
            PRIMARY KEY (post, field, start, "end", symptom)
        ) WITHOUT ROWID""",
        "ALTER TABLE participants ADD timezone TEXT",
        "ALTER TABLE posts ADD platform TEXT",
        "ALTER TABLE posts ADD conversation TEXT",
        # Whether `time` is a date with no time of day, stored as 00:00 UTC.
        "ALTER TABLE posts ADD is_date INTEGER NOT NULL DEFAULT 0",
        "UPDATE posts SET is_date = 1 WHERE time % 86400000000 = 0",
        "DROP INDEX posts_in_order",
        "CREATE INDEX posts_in_order ON posts (participant, time, is_date, assessed)",
        # `platforms` is a JSON array. `is_enrolment` and the columns after it describe the state before the import.
        """CREATE TABLE imports (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE,
            time INTEGER NOT NULL, platforms TEXT NOT NULL,
            new INTEGER NOT NULL, known INTEGER NOT NULL, edited INTEGER NOT NULL,
            outside INTEGER NOT NULL, erased INTEGER NOT NULL,
            is_enrolment INTEGER NOT NULL, previous_consent_date TEXT,
            previous_period_start TEXT, previous_period_end TEXT, previous_timezone TEXT
        )""",
        # Each import's version of a post. `import` is 0 for what schema version 1 stored. The two flags say whether the
        # post had this wording and this time after the import. `title` and `text` are null if they equal the post's.
        """CREATE TABLE imported_posts (
            post INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE, import INTEGER NOT NULL,
            has_stored_wording INTEGER NOT NULL, has_stored_time INTEGER NOT NULL,
            digest TEXT NOT NULL, source_id TEXT, time INTEGER, is_date INTEGER NOT NULL,
            kind TEXT NOT NULL, platform TEXT, conversation TEXT, title TEXT, text TEXT,
            PRIMARY KEY (post, import)
        ) WITHOUT ROWID""",
        """INSERT INTO imported_posts
            SELECT id, 0, 1, 1, digest, source_id, time, is_date, kind, NULL, NULL, NULL, NULL FROM posts""",
        """CREATE TABLE pending_imports (
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, queue INTEGER NOT NULL
        )""",
    ),
)
SCHEMA_VERSION = len(MIGRATIONS)
