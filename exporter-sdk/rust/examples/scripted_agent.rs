//! An agent whose model is a script and whose tools only say what they were given.
//!
//!     cargo run --example scripted_agent -- '[{"name": "shell", "arguments": {"command": "ls"}}]'
#![allow(clippy::print_stdout)]

use std::convert::Infallible;

use serde::Deserialize;
use serde_json::{Value, json};
use spanwarden_sdk::{Error, Outcome, Phase, Reply, Run, Spanwarden};

#[derive(Deserialize)]
struct Call {
    name: String,
    arguments: Value,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let calls: Vec<Call> = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    let agent = std::env::var("AGENT").unwrap_or("scripted".to_owned());

    let warden = Spanwarden::install("scripted")?;
    let run = warden.run(&agent).task("Ship it").version("1.2").user("u7").start();
    match work(&run, calls).await {
        Ok(()) => run.finish("Done.", Outcome::Success),
        Err(Error::Stopped(reason)) => println!("{}", json!({"stopped": reason})),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

async fn work(run: &Run, calls: Vec<Call>) -> Result<(), Error> {
    for (index, Call { name, arguments }) in calls.into_iter().enumerate() {
        let id = format!("call_{index}");
        let step = run.step("turn", Phase::Action)?;
        let reply = Reply::default().reasoning("It is next.").tool_call(&id, &name, &arguments);
        step.model_call("openai", "gpt-4o", &[json!({"role": "user", "content": "Ship it"})])?
            .reply(reply.input_tokens(100, 40).output_tokens(20, 5));

        let fake = |given: Value| async move {
            println!("{}", json!({"ran": given}));
            Ok::<_, Infallible>("ok".to_owned())
        };
        let answer = step.tool(&name).call_id(&id).idempotent(true).call(arguments, fake).await?;
        println!("{}", json!({"read": answer.text}));
    }
    Ok(())
}
