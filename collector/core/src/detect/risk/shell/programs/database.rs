//! Finds the statements given to a database's client.

use crate::detect::risk::paths;
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::value::{Origin, Value};
use crate::detect::risk::shell::walk::Walker;

impl Walker<'_> {
    pub(super) fn database(&mut self, call: &Call) -> Option<Value> {
        let (inline, others) = match call.name {
            "psql" | "pgcli" => ("c command", "h host U d p f file"),
            "mysql" | "mariadb" | "mycli" | "cqlsh" | "cockroach" => ("e execute", "h host u D P"),
            "clickhouse" | "clickhouse-client" | "snowsql" => ("q query", "h host u d"),
            "sqlcmd" | "invoke-sqlcmd" => ("Q q query", "S U P d"),
            "sqlite3" | "sqlite" | "duckdb" => ("cmd c", "separator init"),
            "trino" | "presto" | "spark-sql" | "hive" | "beeline" => ("e execute", "server u"),
            "wrangler" if call.words().any(|word| word == "execute") => ("command", "file"),
            "cypher-shell" => ("", "a u p d f file"),
            "sqlplus" | "usql" => ("c", "f"),
            "bq" if call.words().any(|word| word == "query") => ("sql", ""),
            "redis-cli" | "valkey-cli" | "keydb-cli" | "mongo" | "mongosh" => {
                self.piped_commands(call);
                return None;
            }
            _ => return None,
        };
        self.found.read_only = false;
        let options = call.options(&format!("{inline} {others}"));
        self.found.hosts.extend(options.values("h host S").map(|host| host.text));
        let mut statements: Vec<Value> = options.values(inline).collect();
        if matches!(call.name, "sqlite3" | "sqlite" | "duckdb" | "bq") {
            statements.extend(options.operands.iter().skip(1).map(|it| (*it).clone()));
            if paths::is_secret(options.operand(0)) {
                self.read(options.operand(0));
            }
        }
        if call.name == "cypher-shell" {
            statements.extend(options.operands.iter().map(|it| (*it).clone()));
        }
        // The latest file to be read is the one that `<` or `cat` gives as input.
        let piped = self.found.files_read.last().filter(|_| call.stdin.origin.has(Origin::FILE));
        self.found.sql_files.extend(piped.cloned());
        for file in options.values("f file") {
            statements.push(self.read(&file.text));
            let path = self.resolve(&file.text);
            self.found.sql_files.push(path);
        }
        // Without its quotes a statement falls apart into operands.
        if let [first] = statements.as_mut_slice()
            && options.has(inline)
            && !first.text.contains(' ')
        {
            *first = Value::joined([&*first].into_iter().chain(options.operands.iter().copied()));
        }
        statements.push(call.stdin.clone());
        self.found.sql.extend(statements.into_iter().map(|it| it.text).filter(|it| !it.is_empty()));
        Some(Value::opaque(Origin::PRIVATE))
    }

    /// Each line piped to these clients means what it would as their arguments.
    fn piped_commands(&mut self, call: &Call) {
        for line in call.stdin.text.lines().chain(call.words().filter(|word| word.contains(' '))) {
            let word = |text| Value::new(text, Origin::NONE);
            let args: Vec<Value> = if call.name.starts_with("mongo") {
                vec![word(line)]
            } else {
                line.split_whitespace().map(word).collect()
            };
            self.apply_patterns(&call.with(&args));
        }
    }
}
