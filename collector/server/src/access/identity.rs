//! Who somebody is, and what they may do in which projects.

use spanwarden_runtime::caller::Role;
use spanwarden_runtime::project::Project;

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub role: Role,
    /// `None` for all.
    pub projects: Option<Vec<Project>>,
}

impl Grant {
    /// An agent's telemetry belongs to one project, so it never has all.
    pub fn new(role: Role, projects: Option<Vec<Project>>) -> Self {
        let only = || (role == Role::Ingest).then(|| vec![Project::default()]);
        Self { role, projects: projects.or_else(only) }
    }

    pub fn covers(&self, project: &Project) -> bool {
        self.projects.as_ref().is_none_or(|projects| projects.contains(project))
    }
}

/// The default one is nobody, who may do only what needs no token.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub name: Option<String>,
    pub grants: Vec<Grant>,
    /// It comes from a cookie, which a browser also sends for other sites' pages.
    pub is_signed_in: bool,
}

impl Identity {
    pub fn roles_in(&self, project: &Project) -> Vec<Role> {
        self.grants.iter().filter(|grant| grant.covers(project)).map(|grant| grant.role).collect()
    }

    /// The project of a request that names none.
    pub fn home(&self) -> Project {
        let default = Project::default();
        if self.grants.iter().any(|grant| grant.covers(&default)) {
            return default;
        }
        let mut named = self.grants.iter().flat_map(|grant| grant.projects.iter().flatten());
        named.next().cloned().unwrap_or(default)
    }
}
