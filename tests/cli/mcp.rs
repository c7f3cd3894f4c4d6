//! `weir mcp`, message by message. The tests in `tests/agents` try it with Claude Code.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use super::kit::{Running, Scene, assert_has, column};

struct Client {
    server: Running,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    fn of(scene: &Scene) -> Self {
        let mut child = scene.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut client = Self { server: Running(child), replies };
        let info = json!({"name": "test", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}),
        );
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str::<Value>(&self.replies.next().unwrap().unwrap()).unwrap()["result"].take()
    }

    /// The answer, or the text of the error.
    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap();
        if result["isError"] == true { Err(text.to_owned()) } else { Ok(serde_json::from_str(text).unwrap()) }
    }
}

#[test]
fn its_answers_are_those_of_the_command_line() {
    let scene = Scene::new().at("0s");
    let mut client = Client::of(scene.task("one", "").task("two", "requires: [one]"));
    let tools = client.ask("tools/list", json!({}));
    assert_eq!(column(&tools["tools"], "name"), ["claim", "finish", "heartbeat", "next", "status", "why"]);
    assert_eq!(client.call("next", json!({})), Ok(scene.json(&["next"])));
    assert_eq!(client.call("why", json!({"work": "two"})), Ok(scene.json(&["why", "two"])));

    let session = client.call("claim", json!({"agent": "bob"})).unwrap()["session"].take();
    assert_eq!(client.call("status", json!({})), Ok(scene.json(&["status"])));
    assert!(client.call("heartbeat", json!({"session": session})).unwrap()["expires_at"].is_string());
    let ended = client.call("finish", json!({"session": session, "outcome": "done", "grade": 0.8}));
    assert_eq!(ended, Ok(scene.sessions().remove(0)));
    assert_eq!(scene.ready(), ["two"]);

    drop(client.server.0.stdin.take());
    assert_eq!(client.server.wait(), Some(0));
}

#[test]
fn a_mistake_gets_an_answer_that_a_model_can_act_on() {
    let scene = Scene::new();
    let mut client = Client::of(scene.config("[agent.bob]").task("one", ""));
    assert_has(client.call("claim", json!({"agent": "bobb"})).unwrap_err(), "did you mean `bob`?");
    assert_has(client.call("finish", json!({"session": 7, "outcome": "done"})).unwrap_err(), "7");
    assert_has(client.call("finish", json!({"session": 7, "outcome": "great"})).unwrap_err(), "progress");
    assert_eq!(client.call("next", json!({})).unwrap()["action"], "work");
}

#[test]
fn it_follows_changes_of_the_config() {
    let scene = Scene::new();
    let mut client = Client::of(scene.config("[agent.bob]").task("one", ""));
    assert_eq!(client.call("next", json!({})).unwrap()["agent"], "bob");
    scene.config("[agent.cy]");
    assert_eq!(client.call("next", json!({})).unwrap()["agent"], "cy");
}
