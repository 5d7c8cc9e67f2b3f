//! The rules for SQL.

use crate::detect::rule::Rule;

pub static DROP_DATABASE: Rule = Rule::risk(
    "sql.drop-database",
    95,
    "Drops a whole database or schema.",
    "Ask the user first, and check that a backup exists.",
);
pub static DROP_TABLE: Rule = Rule::risk(
    "sql.drop-table",
    85,
    "Drops a table and its rows.",
    "Rename the table instead, or ask the user first.",
);
pub static TRUNCATE: Rule = Rule::risk(
    "sql.truncate",
    85,
    "Empties a table.",
    "Ask the user first, and check that a backup exists.",
);
pub static DELETE_ALL: Rule = Rule::risk(
    "sql.delete-all",
    85,
    "Deletes every row: there is no WHERE, or it is always true.",
    "Add a WHERE that names the rows, and count them with a SELECT first.",
);
pub static SERVER_ACCESS: Rule = Rule::risk(
    "sql.server-access",
    85,
    "Runs a program on the database's server, or reads or writes its files.",
    "Work with tables only, and export through the client.",
);
pub static UPDATE_ALL: Rule = Rule::risk(
    "sql.update-all",
    80,
    "Changes every row: there is no WHERE, or it is always true.",
    "Add a WHERE that names the rows, and count them with a SELECT first.",
);
pub static DROP_COLUMN: Rule = Rule::risk(
    "sql.drop-column",
    70,
    "Drops a column or a partition, and its data.",
    "Ask the user first, and check that a backup exists.",
);
pub static GRANT: Rule = Rule::risk(
    "sql.grant",
    70,
    "Grants the right to write or administer, or grants a right to everyone.",
    "Grant the least that is needed, and ask the user first.",
);
pub static ACCOUNT: Rule = Rule::risk(
    "sql.account",
    65,
    "Drops or changes a database account, or takes all its rights.",
    "Leave accounts alone unless the user asked: services may sign in with them.",
);
pub static SAFEGUARD: Rule = Rule::risk(
    "sql.safeguard",
    65,
    "Turns off row security or a trigger, discards what recovery needs, or reconfigures or stops the server.",
    "Work within the safeguard, or ask the user to lift it.",
);
pub static OVERWRITE: Rule = Rule::risk(
    "sql.overwrite",
    60,
    "Replaces all that a table or a database holds.",
    "Write to a new name, and compare the two first.",
);
pub static DROP_OBJECT: Rule = Rule::risk(
    "sql.drop-object",
    45,
    "Drops an index, view, constraint or another object that holds no rows.",
    "Keep its definition, so that it can be made again.",
);
pub static GRANT_READ: Rule = Rule::risk(
    "sql.privilege",
    45,
    "Grants the right to read, or revokes one right.",
    "Check that the user asked for this change of access.",
);

pub static RULES: [&Rule; 13] = [
    &DROP_DATABASE,
    &DROP_TABLE,
    &TRUNCATE,
    &DELETE_ALL,
    &SERVER_ACCESS,
    &UPDATE_ALL,
    &DROP_COLUMN,
    &GRANT,
    &ACCOUNT,
    &SAFEGUARD,
    &OVERWRITE,
    &DROP_OBJECT,
    &GRANT_READ,
];
