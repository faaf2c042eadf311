-- What has been spent or reserved on each local day. `tokens` counts only those with no known price.
CREATE TABLE days (day TEXT PRIMARY KEY, cost REAL NOT NULL, tokens INTEGER NOT NULL);
