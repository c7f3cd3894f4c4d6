//! The network between one machine and the database, with faults to order.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::kit::Scene;

/// What happens to the message that commits a claim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    /// It does not arrive, and the connection breaks.
    Lost,
    /// It arrives, and the connection breaks before the answer does.
    Unanswered,
    /// The sender goes silent before it.
    Stalls,
    /// The sender goes silent in the middle of it.
    StallsHalfway,
}

#[derive(Default)]
struct State {
    is_down: bool,
    hides_notifications: bool,
    mishap: Option<Mishap>,
    open: Vec<TcpStream>,
    connections: usize,
}

#[derive(Clone)]
pub struct Link(Arc<Mutex<State>>);

impl Link {
    /// Gives the same workspace, with its ledger behind a new link.
    pub fn before(scene: &Scene) -> (Scene, Self) {
        let url = scene.env["WEIR_LEDGER"].to_str().unwrap();
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let link = Self(Arc::default());
        let shared = link.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| drop(shared.carry(client, &server)))
        });
        (scene.clone().with_env("WEIR_LEDGER", url), link)
    }

    /// Breaks each connection.
    pub fn cut(&self) {
        self.0.lock().unwrap().open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    pub fn set_down(&self, is_down: bool) {
        self.0.lock().unwrap().is_down = is_down;
        if is_down {
            self.cut();
        }
    }

    pub fn hide_notifications(&self) {
        self.0.lock().unwrap().hides_notifications = true;
    }

    pub fn plan(&self, mishap: Mishap) {
        self.0.lock().unwrap().mishap = Some(mishap);
    }

    pub fn has_struck(&self) -> bool {
        self.0.lock().unwrap().mishap.is_none()
    }

    /// Also those that were refused.
    pub fn connections(&self) -> usize {
        self.0.lock().unwrap().connections
    }

    fn carry(&self, client: TcpStream, server: &str) -> std::io::Result<()> {
        let mut state = self.0.lock().unwrap();
        state.connections += 1;
        if state.is_down {
            return Ok(());
        }
        let server = TcpStream::connect(server)?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        state.open.push(client.try_clone()?);
        let (link, mut from, mut to) = (self.clone(), server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
        std::thread::spawn(move || link.send(&client, &server).and(server.shutdown(Shutdown::Write)));
        Ok(())
    }

    fn send(&self, mut client: &TcpStream, mut server: &TcpStream) -> std::io::Result<()> {
        let mut buffer = vec![0; 1 << 20];
        loop {
            let length = client.read(&mut buffer)?;
            let bytes = &mut buffer[..length];
            if bytes.is_empty() {
                return Ok(());
            }
            let mut state = self.0.lock().unwrap();
            if let Some(at) = find(bytes, "LISTEN weir_").filter(|_| state.hides_notifications) {
                bytes[at..][..11].copy_from_slice(b"LISTEN none");
            }
            let claim = find(bytes, "INSERT INTO claims");
            let mishap = claim.and_then(|at| Some((at, state.mishap.take()?)));
            drop(state);
            match mishap {
                None => server.write_all(bytes)?,
                Some((_, Mishap::Lost)) => return client.shutdown(Shutdown::Both),
                Some((_, Mishap::Unanswered)) => {
                    assert!(find(bytes, "COMMIT").is_some(), "a claim travels with its commit");
                    // The server must find its own side open until it has committed.
                    let mut drain = server.try_clone()?;
                    client.shutdown(Shutdown::Both)?;
                    server.write_all(bytes)?;
                    std::thread::spawn(move || std::io::copy(&mut drain, &mut std::io::sink()));
                }
                Some((at, stall)) => {
                    // Past the statement's text, and into its arguments.
                    server.write_all(&bytes[..if stall == Mishap::Stalls { 0 } else { at + 150 }])?;
                    return std::io::copy(&mut client, &mut std::io::sink()).map(drop);
                }
            }
        }
    }
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}
