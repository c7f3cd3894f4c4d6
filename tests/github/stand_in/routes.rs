//! The endpoints that weir uses.

use std::collections::BTreeMap;

use axum::extract::Query;
use axum::http::Uri;
use serde_json::{Value, json};

use super::state::account;
use super::{Reply, State};

type Parameters = BTreeMap<String, String>;

pub(super) fn answer(state: &mut State, method: &str, uri: &Uri, request: &Value) -> Reply {
    if (method, uri.path()) == ("POST", "/api/graphql") {
        return history(state, request["variables"]["number"].as_u64().unwrap());
    }
    // Links and redirects name a repository by its id.
    let homes = ["/api/v3/repos/acme/app", "/api/v3/repositories/7"];
    let Some(path) = homes.iter().find_map(|home| uri.path().strip_prefix(home)) else {
        return Reply::error(404, "Not Found");
    };
    let Query(query) = Query::<Parameters>::try_from_uri(uri).unwrap();
    let parts: Vec<&str> = path.split('/').skip(1).collect();
    let number = parts.get(1).and_then(|part| part.parse().ok()).unwrap_or(0);
    let base = format!("{}{}{path}", state.origin, homes[1]);
    let paged = |all| page(all, &base, uri, &query);
    state.refresh_heads();
    let list = state.lists.get(path.trim_start_matches('/')).cloned().unwrap_or_default();
    match (method, &parts[..]) {
        ("GET", []) => Reply::new(200, json!({"allow_merge_commit": false, "allow_squash_merge": true})),
        ("GET", ["issues"]) => paged(issues(state, &query)),
        ("GET", ["issues", _]) => Reply::new(200, issue(state, number)),
        ("GET", ["issues", _, "dependencies", "blocked_by"]) => {
            let visible = state.blockers[&number].iter().filter(|it| state.issues.contains_key(it));
            paged(visible.map(|blocker| issue(state, *blocker)).collect())
        }
        ("GET", ["collaborators", login, "permission"]) => match *login {
            "writer" => Reply::new(200, json!({"permission": "write", "role_name": "maintain"})),
            "admin" => Reply::new(200, json!({"permission": "admin", "role_name": "admin"})),
            "outsider" | "triager" => Reply::new(200, json!({"permission": "read", "role_name": "triage"})),
            _ => Reply::error(404, "Not Found"),
        },
        ("GET", ["pulls"]) => {
            let branch = query["head"].strip_prefix("acme:").unwrap();
            paged(state.pulls.values().filter(|pull| pull["head"]["ref"] == branch).cloned().collect())
        }
        ("GET", ["pulls", _]) => {
            let (head, mut pull) = (state.head(number), state.pulls[&number].clone());
            pull["mergeable"] = json!(state.conflicting.contains(&head).then_some(false));
            Reply::new(200, pull)
        }
        ("GET", ["pulls" | "issues", _, "reviews" | "comments"]) => paged(list),
        ("GET", ["commits", _, kind]) => {
            let (total, mut reply) = (list.len(), paged(list));
            let key = if *kind == "status" { "statuses" } else { "check_runs" };
            reply.body = json!({"total_count": total, key: reply.body});
            reply
        }
        ("POST", ["pulls"]) => open_pull(state, request),
        ("PATCH", ["issues", _]) => {
            state.set_state(number, request["state"].as_str().unwrap());
            state.issue(number)["state_reason"] = request["state_reason"].clone();
            Reply::new(200, issue(state, number))
        }
        ("PATCH", ["pulls", _]) => {
            state.set_state(number, request["state"].as_str().unwrap());
            state.refresh_heads();
            Reply::new(200, state.pulls[&number].clone())
        }
        ("PUT", ["pulls", _, "merge"]) if request["merge_method"] != "squash" => {
            Reply::error(405, "Not allowed")
        }
        ("PUT", ["pulls", _, "merge"]) if request["sha"] != state.head(number) => {
            Reply::error(409, "Head changed")
        }
        ("PUT", ["pulls", _, "merge"]) => {
            Reply::new(200, json!({"sha": state.merge(number), "merged": true, "message": "Merged"}))
        }
        _ => Reply::error(404, "Not Found"),
    }
}

fn page(all: Vec<Value>, base: &str, uri: &Uri, query: &Parameters) -> Reply {
    let number = |name: &str, usual| query.get(name).map_or(usual, |number| number.parse().unwrap());
    let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
    let reply = Reply::new(200, json!(all.chunks(size).nth(page - 1).unwrap_or_default()));
    let link = |page, relation| {
        let rest = uri.query().unwrap_or_default().split("&page=").next().unwrap();
        format!("<{base}?{rest}&page={page}>; rel=\"{relation}\"")
    };
    match all.len().div_ceil(size) {
        last if page < last => {
            reply.with("link", [link(1, "first"), link(page + 1, "next"), link(last, "last")].join(", "))
        }
        _ if page > 1 => reply.with("link", link(page - 1, "prev")),
        _ => reply,
    }
}

fn issues(state: &State, query: &Parameters) -> Vec<Value> {
    let mut all: Vec<Value> = state.issues.keys().map(|number| issue(state, *number)).collect();
    let label = json!({"name": query["labels"]});
    all.retain(|issue| {
        issue["state"] == query["state"] && issue["labels"].as_array().unwrap().contains(&label)
    });
    all.sort_by_key(|issue| issue[format!("{}_at", query["sort"])].to_string());
    if query.get("direction").is_none_or(|direction| direction == "desc") {
        all.reverse();
    }
    all
}

/// A blocker that is no issue here stands for an open one in a repository that the token cannot see.
fn issue(state: &State, number: u64) -> Value {
    let mut issue = state.issues[&number].clone();
    if let Some(all) = state.blockers.get(&number) {
        let open =
            all.iter().filter(|it| state.issues.get(it).is_none_or(|it| it["state"] == "open")).count();
        issue["issue_dependencies_summary"] =
            json!({"blocked_by": open, "total_blocked_by": all.len(), "blocking": 0, "total_blocking": 0});
    }
    issue
}

fn history(state: &State, number: u64) -> Reply {
    let [mut edits, events] =
        [&state.edits, &state.events].map(|all| all.get(&number).cloned().unwrap_or_default());
    edits.reverse();
    let issue = json!({
        "title": state.issues[&number]["title"], "body": state.issues[&number]["body"],
        "lastEditedAt": edits.first().map(|edit| &edit["at"]),
        "edits": {"totalCount": edits.len(), "nodes": edits[..edits.len().min(100)]},
        "events": {"nodes": events[events.len().saturating_sub(100)..]},
    });
    Reply::new(200, json!({"data": {"repository": {"issue": issue}}}))
}

fn open_pull(state: &mut State, request: &Value) -> Reply {
    let side = |name: &str| {
        let sha = state.tip(request[name].as_str().unwrap())?;
        Some(json!({"ref": request[name], "sha": sha, "repo": {"id": 7}}))
    };
    let exists = state
        .pulls
        .values()
        .any(|pull| pull["state"] == "open" && Some(&pull["head"]) == side("head").as_ref());
    let Some((head, base)) = side("head").zip(side("base")).filter(|_| !exists) else {
        return Reply::error(422, "Validation Failed");
    };
    let number = state.open("writer", request["title"].as_str().unwrap(), &[]);
    let url = format!("{}/acme/app/pull/{number}", state.origin);
    state.issue(number)["pull_request"] = json!({"html_url": url});
    let pull = json!({
        "number": number, "html_url": url, "state": "open", "title": request["title"], "body": request["body"],
        "user": account("writer"), "closed_at": null, "merged_at": null, "merge_commit_sha": "0".repeat(40),
        "head": head, "base": base,
    });
    state.pulls.insert(number, pull.clone());
    Reply::new(201, pull)
}
