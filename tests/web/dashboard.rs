//! A running `weir serve`, and a client that sends exactly the headers that it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::Value;

use crate::kit::{Running, Scene};

pub struct Dashboard {
    /// As it was printed.
    pub link: String,
    pub address: String,
    pub token: String,
    pub process: Running,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Dashboard {
    pub fn of(scene: &Scene) -> Self {
        Self::start(scene, &["serve"])
    }

    pub fn start(scene: &Scene, args: &[&str]) -> Self {
        let mut command = scene.command(&[args, &["--json", "--listen", "127.0.0.1:0"]].concat());
        let mut process = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let link = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();
        let token = link.split_once("#token=").unwrap_or_default().1.to_owned();
        Self { address: link.split('/').nth(2).unwrap().to_owned(), token, link, process }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    /// The text of a page that is there, without its markup.
    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        self.get(path).is(200).text()
    }

    /// Posts a form with the token.
    pub fn act(&self, path: &str, form: &str) -> Reply {
        self.send("POST", path, &[("Authorization", &self.bearer())], form)
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], form: &str) -> Reply {
        let host = headers.iter().all(|(name, _)| *name != "Host").then_some(("Host", self.address.as_str()));
        let headers: String =
            headers.iter().chain(&host).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{headers}Content-Type: application/x-www-form-urlencoded\r\n\
             Content-Length: {}\r\nConnection: close\r\n\r\n{form}",
            form.len()
        );
        let (mut stream, mut text) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn text(&self) -> String {
        let pieces = self.body.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
        pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {}", self.body))
    }

    /// What stands between each `from` and the next `to`.
    pub fn all(&self, from: &str, to: char) -> Vec<&str> {
        self.body.split(from).skip(1).map(|rest| rest.split(to).next().unwrap()).collect()
    }
}

/// A repository in which the agent `worker` has delivered each of these tasks, in sessions from 1 on.
pub fn delivered(ids: &[&str]) -> Scene {
    let scene = Scene::new();
    scene.config(&scene.agent("worker", "cat >\"$OUT/brief\"\necho \"made in $WEIR_SESSION\" >\"$ID.txt\""));
    for id in ids {
        scene.task(id, "");
    }
    assert_eq!(scene.commit().drain().len(), ids.len());
    scene
}
