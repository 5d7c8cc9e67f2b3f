//! Generates what the binary is compiled from, beside its Rust sources.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    compile_gate_proto()
}

/// With `protox`, so that no `protoc` need be installed.
fn compile_gate_proto() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../proto/spanwarden");
    let files = protox::compile(["spanwarden/gate/v1/gate.proto"], ["../proto"])?;
    Ok(tonic_prost_build::configure()
        .build_client(false)
        .build_transport(false)
        .compile_fds(files)?)
}
