//! `spanwarden tokens`. It works on the data folder, so it needs no token and no running collector.

use std::path::Path;

use anyhow::{anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use spanwarden_core::detect::tuning::expiry;
use spanwarden_runtime::caller::Role;
use spanwarden_runtime::project::Project;
use spanwarden_runtime::{clock, data_dir};
use spanwarden_server::access::tokens::{self, Deed, Issued, Token};
use spanwarden_server::config::Config;

use super::settings::Instance;
use super::terminal::{self as term, line, say};

#[derive(clap::Args)]
pub struct Tokens {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    instance: Instance,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the named tokens, without their secrets
    List,
    /// Make a token, and print it once
    Create(Create),
    /// End the tokens of a name, at once
    Revoke {
        /// The token's name
        name: String,
        /// Only the one with this role
        #[arg(long, value_parser = role())]
        role: Option<Role>,
    },
}

#[derive(clap::Args)]
struct Create {
    /// The person or program that holds it; decisions are recorded under this name
    name: String,
    /// What it may do
    #[arg(long, value_parser = role())]
    role: Role,
    /// A project that it is for; repeat it for several [default: all, and `default` to ingest]
    #[arg(long = "project", value_name = "NAME", value_delimiter = ',')]
    projects: Vec<Project>,
    /// How long it lasts, such as 12h or 1y, or a date, or `never`
    #[arg(long, value_name = "TIME", default_value = "90d")]
    expires: String,
}

fn role() -> impl TypedValueParser<Value = Role> {
    let parse = |name: String| serde_json::from_value(name.into());
    PossibleValuesParser::new(Role::ALL.map(Role::as_str)).try_map(parse)
}

fn done_now() -> Deed {
    let by = std::env::var("SUDO_USER").or_else(|_| whoami::username());
    Deed { by: by.unwrap_or_default(), time: clock::now() }
}

fn is_in_force(issued: &Issued) -> bool {
    issued.revoked.is_none() && !issued.token.has_expired(clock::now())
}

impl Tokens {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.instance.config()?;
        let folder = data_dir::make_private(&config.data_dir()?)?;
        match self.command.unwrap_or(Command::List) {
            Command::List => list(&config, &folder, self.json),
            Command::Create(create) => create.run(&config, &folder, self.json),
            Command::Revoke { name, role } => {
                let is_it = |it: &Token| it.name == name && role.is_none_or(|role| role == it.role);
                let count = tokens::change(&folder, |all| {
                    let ending = all.iter_mut().filter(|it| is_it(&it.token) && is_in_force(it));
                    Ok(ending.map(|it| it.revoked = Some(done_now())).count())
                })?;
                let is_in_config = config.auth.tokens.iter().any(is_it);
                let done = format!("revoked {}", term::counted(count, "token"));
                ensure!(
                    !is_in_config,
                    "{done}, but {name:?} has one in the config; remove it there"
                );
                ensure!(count > 0, "{name:?} has no token in force in {}", folder.display());
                if self.json {
                    return term::print_json(&json!({"revoked": count}));
                }
                say!("Revoked {}.", term::counted(count, "token"));
                Ok(())
            }
        }
    }
}

impl Create {
    fn run(self, config: &Config, folder: &Path, json: bool) -> anyhow::Result<()> {
        for project in &self.projects {
            ensure!(
                config.projects().contains(project) || project.folder(folder).exists(),
                "there is no project {project}; add it under `projects` in the config, and restart"
            );
        }
        let expires = match humantime::parse_duration(&self.expires) {
            _ if self.expires.eq_ignore_ascii_case("never") => None,
            Ok(life) => Some(clock::now().plus(life)),
            Err(_) => {
                Some(expiry::parse(&self.expires).map_err(|why| anyhow!("{why}, or as 30d"))?)
            }
        };
        let secret = tokens::new_secret("swop")?;
        let token = Token {
            name: self.name,
            role: self.role,
            projects: Some(self.projects).filter(|projects| !projects.is_empty()),
            sha256: tokens::hash(&secret),
            expires: expires.map(|time| time.to_string()),
        };
        token.problem().map_or(Ok(()), |problem| Err(anyhow!(problem)))?;
        ensure!(!token.has_expired(clock::now()), "--expires: that is in the past");
        let issued = Issued { token: token.clone(), created: done_now(), revoked: None };
        tokens::change(folder, |all| {
            all.push(issued);
            Ok(())
        })?;
        if json {
            let Token { name, sha256, expires, .. } = token;
            return term::print_json(
                &json!({"token": secret, "name": name, "sha256": sha256, "expires": expires}),
            );
        }
        say!("{secret}");
        let end = token.expires.map_or("never expires".into(), |time| format!("expires at {time}"));
        anstream::eprintln!(
            "It is for the collector in {}, {end}, and is not shown again.",
            folder.display()
        );
        Ok(())
    }
}

fn list(config: &Config, folder: &Path, json: bool) -> anyhow::Result<()> {
    let issued = tokens::issued(folder)?;
    let of_config = config.auth.tokens.iter().map(|token| (token, "config", false));
    let of_commands = issued.iter().map(|it| (&it.token, "command", it.revoked.is_some()));
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for (token, origin, is_revoked) in of_config.chain(of_commands) {
        let (Token { name, role, expires, .. }, projects) = (token, token.grant().projects);
        let state = match (is_revoked, token.has_expired(clock::now())) {
            (true, _) => "revoked",
            (_, true) => "expired",
            _ => "valid",
        };
        objects.push(json!({
            "name": name, "role": role, "projects": projects, "expires": expires, "state": state, "from": origin,
        }));
        let names =
            projects.map(|all| Vec::from_iter(all.iter().map(Project::to_string)).join(","));
        let (names, expires) =
            (names.as_deref().unwrap_or("all"), expires.as_deref().unwrap_or("never"));
        rows.push(
            [name, role.as_str(), names, expires, state, origin].map(|it| line(it, 60)).to_vec(),
        );
    }
    if json {
        return term::print_json(&json!({"tokens": objects}));
    }
    if rows.is_empty() {
        say!("No named tokens; `spanwarden tokens create` makes one.");
        return Ok(());
    }
    term::print_table(&["NAME", "ROLE", "PROJECTS", "EXPIRES", "STATE", "FROM"], &rows)
}
