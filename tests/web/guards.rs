//! Who gets an answer, and who may act.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::dashboard::{Dashboard, delivered};
use crate::kit::{Ran, Running, Scene, WEIR, assert_has, eventually};

const PAGES: [&str; 12] = [
    "/",
    "/queue",
    "/work?id=secret-plan",
    "/review",
    "/review/1",
    "/sessions",
    "/sessions/1",
    "/sessions/1/transcript",
    "/reports",
    "/api/status",
    "/metrics",
    "/nowhere",
];

fn is_paused(scene: &Scene) -> bool {
    scene.json(&["status"])["paused"]["fleet"] == true
}

#[test]
fn only_loopback_names_get_an_answer() {
    let scene = Scene::new();
    let dashboard = Dashboard::of(scene.task("secret-plan", ""));
    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:7717"] {
        assert_has(dashboard.send("GET", "/", &[("Host", host)], "").is(200).body, "secret-plan");
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:7717", "192.0.2.1", ""]
    {
        let reply = dashboard.send("GET", "/", &[("Host", host), ("Authorization", &dashboard.bearer())], "");
        assert!(!reply.is(421).body.contains("secret-plan"), "{host}");
    }
}

#[test]
fn another_site_or_port_can_neither_read_nor_act_even_with_the_token() {
    let scene = Scene::new();
    let dashboard = Dashboard::of(&scene);
    let from = |method, path, origin: &str| {
        dashboard.send(method, path, &[("Origin", origin), ("Authorization", &dashboard.bearer())], "")
    };
    for origin in ["https://other.example", "http://127.0.0.1:3", "http://localhost", "null"] {
        from("GET", "/api/status", origin).is(403);
        from("POST", "/pause", origin).is(403);
    }
    let linked =
        |kind| dashboard.send("GET", "/", &[("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", kind)], "");
    assert_eq!(
        [linked("document").status, linked("iframe").status, linked("script").status],
        [200, 403, 403]
    );
    assert!(!is_paused(&scene));
    from("POST", "/pause", &format!("http://{}", dashboard.address)).is(200);
    assert!(is_paused(&scene));
}

#[test]
fn no_action_is_taken_without_the_token() {
    let scene = delivered(&["one"]);
    let (dashboard, before) = (Dashboard::of(&scene), scene.text(&["export"]));
    for path in ["/accept", "/reject", "/retry", "/pause", "/resume", "/stop", "/unlock"] {
        for given in ["", "Bearer", "Bearer wrong", &dashboard.token, &dashboard.bearer()[..20]] {
            dashboard.send("POST", path, &[("Authorization", given)], "session=1&note=no&all=true").is(401);
        }
        dashboard
            .send("GET", &format!("{path}?session=1"), &[("Authorization", &dashboard.bearer())], "")
            .is(405);
    }
    assert_eq!(scene.text(&["export"]), before);
}

#[test]
fn the_token_is_new_each_time_and_in_no_page_or_file() {
    let scene = delivered(&["secret-plan"]);
    let dashboard = Dashboard::of(&scene);
    assert_eq!(dashboard.token.len(), 32);
    assert_ne!(dashboard.token, Dashboard::of(&scene).token);
    for path in PAGES.into_iter().chain(["/assets/weir.js"]) {
        let reply = dashboard.get(path);
        assert!(
            !format!("{reply:?}").contains(&dashboard.token) && reply.header("set-cookie").is_none(),
            "{path}"
        );
        assert_has(reply.header("content-security-policy").unwrap(), "default-src 'none'; script-src 'self'");
    }
    dashboard.act("/pause", "").is(200);
    let everything = scene.root.parent().unwrap();
    Ran::of(scene.program("grep").args(["-rl", &dashboard.token]).arg(everything).output().unwrap()).exits(1);
}

#[test]
fn the_token_is_not_printed_into_the_workspace() {
    let scene = Scene::new();
    let log = fs::File::create(scene.root.join("nohup.out")).unwrap();
    let _serving = Running(scene.command(&["serve", "--listen", "127.0.0.1:0"]).stdout(log).spawn().unwrap());
    eventually("it has said where it is", || scene.read("nohup.out").contains("--token-file"));
    assert!(!scene.read("nohup.out").contains("#token="));
}

#[test]
fn with_a_public_name_even_looking_needs_the_token_and_a_cookie_only_looks() {
    let scene = delivered(&["secret-plan"]);
    let dashboard = Dashboard::start(&scene, &["serve", "--host", "fleet.example"]);
    for (path, host) in PAGES.iter().flat_map(|path| [(path, "fleet.example"), (path, "localhost")]) {
        let reply = dashboard.send("GET", path, &[("Host", host)], "").is(401);
        assert!(!reply.body.contains("secret-plan") && !reply.body.contains("repo"), "{path}");
    }
    dashboard.send("GET", "/metrics", &[("Authorization", &dashboard.bearer())], "").is(200);
    let unlocked = dashboard.act("/unlock", "cookie=true").is(200);
    let (cookie, attributes) = unlocked.header("set-cookie").unwrap().split_once(';').unwrap();
    assert_has(attributes, "HttpOnly");
    assert!(!cookie.contains(&dashboard.token));
    let headers = [("Host", "fleet.example"), ("Origin", "https://fleet.example"), ("Cookie", cookie)];
    assert_has(dashboard.send("GET", "/review", &headers, "").is(200).body, "secret-plan");
    dashboard.send("POST", "/pause", &headers, "").is(401);
    let as_token = format!("Bearer {}", cookie.split_once('=').unwrap().1);
    dashboard.send("POST", "/pause", &[("Authorization", &as_token)], "").is(401);
    dashboard.send("GET", "/", &[("Cookie", &format!("{cookie}0"))], "").is(401);
}

#[test]
fn what_a_proxy_forwards_needs_the_token() {
    let scene = Scene::new();
    Dashboard::of(&scene).send("GET", "/", &[("X-Forwarded-For", "192.0.2.1")], "").is(401);
}

#[test]
#[ignore = "needs a network namespace, iproute2 and Node.js; scripts/test runs it"]
fn off_loopback_everything_needs_the_token() {
    let (scene, client) =
        (Scene::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/browser/off-loopback.mjs"));
    let inside =
        "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ip address add 192.0.2.7/32 dev lo && exec \"$@\"";
    let mut unshare = scene.task("secret-plan", "").program("unshare");
    unshare.args(["--net", "--map-root-user", "sh", "-c", inside, "sh", "node", client, WEIR, "192.0.2.7"]);
    Ran::of(unshare.output().unwrap()).exits(0);
}

#[test]
fn a_token_file_is_private_and_outlasts_a_restart() {
    let scene = Scene::new();
    let file = scene.out.join("token");
    let start = || Dashboard::start(&scene, &["serve", "--token-file", file.to_str().unwrap()]);
    assert!(!start().link.contains("token"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let token = scene.trace("token").trim().to_owned();
    Dashboard { token, ..start() }.act("/pause", "").is(200);
}

#[test]
fn a_token_that_agents_could_read_or_guess_is_refused() {
    let scene = Scene::new();
    std::os::unix::fs::symlink(&scene.root, scene.out.join("link")).unwrap();
    for (name, mode) in [("open", 0o644), ("short", 0o600)] {
        fs::write(scene.out.join(name), "letmein").unwrap();
        fs::set_permissions(scene.out.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    let cases = [
        ("token", "agents can read the workspace"),
        ("../out/link/token", "agents can read the workspace"),
        ("../out/open", "every user can read it"),
        ("../out/short", "22 to 256"),
        ("../out", "not a file"),
    ];
    for (file, why) in cases {
        assert_has(
            scene.call(&["serve", "--listen", "127.0.0.1:0", "--token-file", file]).exits(2).stderr,
            why,
        );
    }
    assert_eq!(fs::read_dir(&scene.root).unwrap().count(), 0);
}

#[test]
fn an_address_in_use_or_a_name_with_a_scheme_is_explained() {
    let scene = Scene::new();
    let first = Dashboard::of(&scene);
    assert_has(
        scene.call(&["serve", "--listen", &first.address]).exits(1).stderr,
        "choose another with --listen",
    );
    assert_has(scene.call(&["serve", "--host", "https://fleet.example"]).exits(2).stderr, "a bare name");
}
