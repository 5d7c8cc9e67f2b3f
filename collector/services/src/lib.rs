//! What is done with runs once they are judged. Each service is given the handles that it uses, and
//! says no with a [`Refusal`].

pub mod alert;
pub mod audit;
pub mod control;
pub mod drift;
pub mod erase;
pub mod fix;
pub mod grafana;
pub mod ignores;
pub mod learn;
pub mod page;
mod refusal;
pub mod replay;

pub use refusal::Refusal;
