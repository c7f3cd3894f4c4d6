//! Why each session's work was chosen, kept so that it can be shown and decided again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_core::report::Arms;
use weir_core::{Decision, Effects, Facts, SessionId};

use crate::{Error, Result, Tx};

/// The quickest level already shrinks this JSON to about a sixth.
const COMPRESSION: u8 = 1;
/// Claims are most of a ledger's size. Sessions, events and each term's effect are kept for good.
const KEPT: u64 = 10_000;
/// A prime, since judges and imports take session numbers too.
const PRUNE_EVERY: u64 = 251;
const MAX_CLAIM_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub decision: Decision,
    pub facts: Facts,
    /// The arm of each experiment that it was decided under.
    pub arms: Arms,
}

impl Claim {
    pub(crate) fn pack(&self) -> Result<Vec<u8>> {
        Ok(miniz_oxide::deflate::compress_to_vec_zlib(&serde_json::to_vec(self)?, COMPRESSION))
    }

    pub(crate) fn unpack(bytes: &[u8]) -> Result<Self> {
        let json = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(bytes, MAX_CLAIM_BYTES);
        Ok(serde_json::from_slice(&json.map_err(|error| Error::Damaged(error.to_string()))?)?)
    }
}

impl Tx<'_> {
    pub fn keep_claim(&mut self, session: SessionId, claim: &Claim, effects: &Effects) -> Result<()> {
        self.execute("INSERT INTO claims (session, claim) VALUES (?1, ?2)", &[&session, &claim.pack()?])?;
        if session.0.is_multiple_of(PRUNE_EVERY) {
            let sql = "DELETE FROM claims
                       WHERE session <= (SELECT session FROM claims ORDER BY session DESC LIMIT 1 OFFSET ?1)";
            self.execute(sql, &[&KEPT])?;
        }
        let sql = "INSERT INTO effects (name, fired, decisive) VALUES (?1, 1, ?2)
                   ON CONFLICT (name) DO UPDATE SET fired = effects.fired + 1, decisive = effects.decisive + ?2";
        effects.iter().try_for_each(|(name, decisive)| self.execute(sql, &[name, &u64::from(*decisive)]))
    }

    pub fn claim(&mut self, session: SessionId) -> Result<Option<Claim>> {
        let sql = "SELECT claim FROM claims WHERE session = ?1";
        self.first(sql, &[&session], |row| Claim::unpack(&row.get::<Cow<'_, [u8]>>(0)?))
    }

    /// Shows `visit` the latest `limit` claims, oldest first.
    pub fn each_claim(&mut self, limit: u64, mut visit: impl FnMut(SessionId, Claim)) -> Result<()> {
        let sql = "SELECT session, claim FROM claims
                   WHERE session IN (SELECT session FROM claims ORDER BY session DESC LIMIT ?1) ORDER BY session";
        self.each(sql, &[&limit], |row| {
            visit(row.get(0)?, Claim::unpack(&row.get::<Cow<'_, [u8]>>(1)?)?);
            Ok(())
        })
    }

    pub fn claims(&mut self) -> Result<u64> {
        self.number("SELECT COUNT(*) FROM sessions WHERE role = 'own'", &[])
    }

    /// For each term or rule: in how many claims it fired, and in how many it was decisive.
    pub fn effects(&mut self) -> Result<BTreeMap<String, (u64, u64)>> {
        let read = |row: &dyn crate::driver::Row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?)));
        Ok(self.all("SELECT name, fired, decisive FROM effects", &[], read)?.into_iter().collect())
    }
}
