//! One connection, used from an ordinary thread. No call on it waits for ever.

use std::collections::HashMap;
use std::error::Error as _;
use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all, maybe_done};
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode as Wire;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client, Row, SimpleQueryMessage};

use super::address::{Address, Host};
use super::pipeline::Statement;
use super::tls::{self, SslMode};
use super::value::Argument;

/// Longer than the server's own timeouts, so it ends only the wait for a server that has gone silent.
const LONGEST_REPLY: Duration = Duration::from_secs(40);
const GOODBYE: Duration = Duration::from_millis(100);

/// Each query is written for an index. A plan that was cached while a table was small must not scan it later.
const SETTINGS: &str = "
    SET statement_timeout = '30s'; SET lock_timeout = '10s'; SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Debug, Clone)]
pub(super) enum Fault {
    /// There is no connection, and there may be one later.
    Broken(String),
    /// Asking again would get the same answer.
    Refused(Option<SqlState>, String),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(answer) = error.as_db_error() else {
            let cause = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
            let io = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
            let is_network =
                io.is_some_and(|io| !io.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()));
            return if is_network || error.is_closed() {
                Self::Broken(cause)
            } else {
                Self::Refused(None, cause)
            };
        };
        let ends_connection = matches!(answer.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
        // The classes of a wrong login, a missing database, a missing right and a bad option.
        let is_lasting = ["28", "3D", "42", "22"].iter().any(|class| answer.code().code().starts_with(class));
        // A primary that has become a standby: connecting again finds the new one.
        if (ends_connection && !is_lasting) || *answer.code() == SqlState::READ_ONLY_SQL_TRANSACTION {
            Self::Broken(answer.message().to_owned())
        } else {
            Self::Refused(Some(answer.code().clone()), answer.message().to_owned())
        }
    }
}

pub(super) struct Connection {
    /// `None` only while it is dropped.
    open: Option<Open>,
    /// A statement is prepared when it comes a second time: most commands send each just once.
    prepared: HashMap<(String, Vec<Type>), Option<tokio_postgres::Statement>>,
    notified: Arc<Notify>,
    is_listening: bool,
}

struct Open {
    runtime: Runtime,
    client: Client,
    socket: JoinHandle<()>,
}

impl Connection {
    /// To the first of the address's hosts that will have it.
    pub(super) fn open(address: &Address) -> Result<Self, Fault> {
        let mut faults: Vec<Fault> = Vec::new();
        for host in &address.hosts {
            let ways: &[Wire] = match address.sslmode {
                _ if host.is_socket() => &[Wire::Disable],
                SslMode::Disable => &[Wire::Disable],
                SslMode::Allow => &[Wire::Disable, Wire::Require],
                SslMode::Prefer => &[Wire::Prefer, Wire::Disable],
                SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => &[Wire::Require],
            };
            for way in ways {
                match Self::attempt(address, host, *way) {
                    Ok(connection) => return Ok(connection),
                    Err(fault) => faults.push(fault),
                }
                if matches!(faults.last(), Some(Fault::Broken(_))) {
                    break;
                }
            }
        }
        Err(faults.swap_remove(0))
    }

    fn attempt(address: &Address, host: &Host, way: Wire) -> Result<Self, Fault> {
        let tls = tls::connector(address, way).map_err(|cause| Fault::Refused(None, cause))?;
        let mut config = address.config(host);
        config.ssl_mode(way);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build();
        let runtime = runtime.map_err(|error| Fault::Broken(error.to_string()))?;
        let (client, mut socket) = match within(&runtime, address.connect_timeout, config.connect(tls)) {
            Ok(connected) => connected,
            Err(fault) => {
                // A look-up of the name may still hang.
                runtime.shutdown_background();
                return Err(fault);
            }
        };
        let notified = Arc::new(Notify::new());
        let bell = Arc::clone(&notified);
        let socket = runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if matches!(message, AsyncMessage::Notification(_)) {
                    bell.notify_one();
                }
            }
            bell.notify_one();
        });
        let open = Some(Open { runtime, client, socket });
        let mut connection = Self { open, prepared: HashMap::new(), notified, is_listening: false };
        connection.script(SETTINGS)?;
        Ok(connection)
    }

    fn parts(&self) -> (&Runtime, &Client) {
        let open = self.open.as_ref().expect("a connection is open until it is dropped");
        (&open.runtime, &open.client)
    }

    /// Runs statements that have no parameters, and gives the columns of the last row.
    pub(super) fn script(&mut self, sql: &str) -> Result<Vec<String>, Fault> {
        let (runtime, client) = self.parts();
        let columns = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|column| row.get(column).unwrap_or_default().to_owned()).collect())
            }
            _ => None,
        };
        Ok(within(runtime, LONGEST_REPLY, client.simple_query(sql))?
            .iter()
            .rev()
            .find_map(columns)
            .unwrap_or_default())
    }

    /// Sends all `statements` and then `last` before it waits. Gives the rows of each, and how many it changed.
    pub(super) fn exchange(
        &mut self,
        statements: &[Statement],
        last: Option<&str>,
    ) -> Result<Vec<(Vec<Row>, u64)>, Fault> {
        let prepared =
            statements.iter().map(|statement| self.prepare(statement)).collect::<Result<Vec<_>, _>>()?;
        let (runtime, client) = self.parts();
        let run = |(statement, prepared): (&Statement, Option<tokio_postgres::Statement>)| {
            let Statement { sql, arguments } = statement.clone();
            async move {
                let typed = arguments.iter().map(|argument| (argument, argument.kind()));
                let mut stream = pin!(match prepared {
                    Some(prepared) => client.query_raw(&prepared, &arguments).await?,
                    None => client.query_typed_raw(&sql.replace('?', "$"), typed).await?,
                });
                let rows: Vec<Row> = stream.as_mut().try_collect().await?;
                Ok((rows, stream.rows_affected().unwrap_or(0)))
            }
        };
        let finish = async {
            match last {
                Some(sql) => client.batch_execute(sql).await,
                None => Ok(()),
            }
        };
        // A request joins the queue when it is first polled, and so in this order.
        let mut requests: Vec<_> =
            statements.iter().zip(prepared).map(|it| Box::pin(maybe_done(run(it)))).collect();
        for request in &mut requests {
            request.now_or_never();
        }
        within(runtime, LONGEST_REPLY, async {
            let (_, finished) = join(join_all(&mut requests), finish).await;
            let replies = requests.iter_mut().filter_map(|request| request.as_mut().take_output());
            replies.collect::<Result<Vec<_>, _>>().and_then(|replies| finished.map(|()| replies))
        })
    }

    fn prepare(&mut self, statement: &Statement) -> Result<Option<tokio_postgres::Statement>, Fault> {
        let key = (statement.sql.clone(), statement.arguments.iter().map(Argument::kind).collect::<Vec<_>>());
        let prepared = match self.prepared.get(&key) {
            Some(Some(prepared)) => return Ok(Some(prepared.clone())),
            Some(None) => {
                let (runtime, client) = self.parts();
                Some(within(runtime, LONGEST_REPLY, client.prepare_typed(&key.0.replace('?', "$"), &key.1))?)
            }
            None => None,
        };
        self.prepared.insert(key, prepared.clone());
        Ok(prepared)
    }

    /// Whether `channel` may have been notified since the last call, waiting up to `longest` for that.
    pub(super) fn listen(&mut self, channel: &str, longest: Duration) -> Result<bool, Fault> {
        if !self.is_listening {
            self.script(&format!("LISTEN {channel}"))?;
            self.is_listening = true;
            return Ok(true);
        }
        let (runtime, client) = self.parts();
        let heard = runtime.block_on(async { timeout(longest, self.notified.notified()).await.is_ok() });
        if client.is_closed() { Err(Fault::Broken("connection closed".to_owned())) } else { Ok(heard) }
    }

    /// One that listens and is never read would fill the server's queue of notifications.
    pub(super) fn can_lie_idle(&self) -> bool {
        !self.is_listening
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(Open { runtime, client, socket }) = self.open.take() else { return };
        drop(client);
        // Without a goodbye the server logs a complaint. Inside another runtime, this one may not block.
        if tokio::runtime::Handle::try_current().is_err() {
            let _ = runtime.block_on(async { timeout(GOODBYE, socket).await });
        }
        runtime.shutdown_background();
    }
}

fn within<T>(
    runtime: &Runtime,
    longest: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Fault> {
    let silent = |_| Fault::Broken(format!("no answer within {} seconds", longest.as_secs()));
    Ok(runtime.block_on(async { timeout(longest, request).await }).map_err(silent)??)
}
