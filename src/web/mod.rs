//! The dashboard.

use anyhow::Result;

use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub struct Listen {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1:7717", value_name = "ADDRESS")]
    pub listen: std::net::SocketAddr,
}

pub fn serve(_: Workspace, listen: &Listen) -> Result<()> {
    anyhow::bail!("nothing listens on {}", listen.listen)
}
