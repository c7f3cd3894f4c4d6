//! Offers and their receipts, and work that exists only as a dispatched prompt.

use jiff::{SignedDuration, Timestamp};
use weir_core::report::{OfferState, Receipt};
use weir_core::time::after;
use weir_core::{Candidate, Listing, Offer, Revision, SessionId, Task, WorkId};

use crate::driver::{Json, Word};
use crate::events::Event;
use crate::{Result, Tx};

/// The source of work that was dispatched as a prompt.
pub const ADHOC: &str = "adhoc";

/// An offer, and what has become of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Dispatched {
    pub offer: Offer,
    pub state: OfferState,
    pub session: Option<SessionId>,
}

impl Tx<'_> {
    /// Reserves work that a decision in this same transaction chose. `body` is its full text.
    pub fn offer(
        &mut self,
        candidate: &Candidate,
        agent: &str,
        within: SignedDuration,
        (body, revision): (&str, Revision),
        key: Option<&str>,
    ) -> Result<Offer> {
        let offer = Offer {
            offer: self.number("SELECT MAX(number) FROM offers", &[])? + 1,
            agent: agent.to_owned(),
            work: candidate.work.clone(),
            made_at: self.now,
            lapses_at: after(self.now, within),
            labels: candidate.labels.clone(),
            revision,
        };
        let sql =
            "INSERT INTO offers (number, dispatch_key, state, offer, body) VALUES (?1, ?2, 'open', ?3, ?4)";
        self.execute(sql, &[&offer.offer, &key, &Json(&offer), &body])?;
        self.record(&Event::Offered {
            offer: offer.offer,
            agent,
            work: &candidate.key,
            lapses_at: offer.lapses_at,
        })?;
        Ok(offer)
    }

    pub fn offer_with_key(&mut self, key: &str) -> Result<Option<Dispatched>> {
        self.first("SELECT offer, state, session FROM offers WHERE dispatch_key = ?1", &[&key], |row| {
            Ok(Dispatched { offer: row.json(0)?, state: row.get::<Word<_>>(1)?.0, session: row.get(2)? })
        })
    }

    /// Also those that are overdue.
    pub fn open_offers(&mut self) -> Result<Vec<Offer>> {
        self.all("SELECT offer FROM offers WHERE state = 'open' ORDER BY number", &[], |row| row.json(0))
    }

    /// The work's text, as the offer carries it.
    pub fn offered_text(&mut self, offer: u64) -> Result<Option<String>> {
        self.first("SELECT body FROM offers WHERE number = ?1", &[&offer], |row| row.get(0))
    }

    pub fn accept_offer(&mut self, offer: u64, session: SessionId) -> Result<()> {
        let now = self.now;
        let sql = "UPDATE offers SET state = 'accepted', settled_at = ?2, session = ?3 WHERE number = ?1";
        self.execute(sql, &[&offer, &now, &session])?;
        self.record(&Event::OfferAccepted { offer, session })
    }

    pub(crate) fn lapse_offers(&mut self) -> Result<()> {
        for Offer { offer, agent, lapses_at, .. } in self.open_offers()? {
            if lapses_at <= self.now {
                self.execute(
                    "UPDATE offers SET state = 'lapsed', settled_at = ?2 WHERE number = ?1",
                    &[&offer, &lapses_at],
                )?;
                self.change_health(&agent, |health| {
                    health.lapsed_at = health.lapsed_at.max(Some(lapses_at))
                })?;
                self.record(&Event::OfferLapsed { offer })?;
            }
        }
        Ok(())
    }

    /// Of the offers that are open, or were settled at `since` or later.
    pub fn receipts(&mut self, since: Timestamp) -> Result<Vec<Receipt>> {
        let sql = "SELECT offer, state, settled_at FROM offers WHERE settled_at >= ?1
                   UNION ALL SELECT offer, state, settled_at FROM offers WHERE state = 'open'";
        self.all(sql, &[&since], |row| {
            let Offer { agent, made_at, .. } = row.json(0)?;
            Ok(Receipt { agent, made_at, state: row.get::<Word<_>>(1)?.0, settled_at: row.get(2)? })
        })
    }

    /// Makes a task of a prompt. It is named after the offer that is about to carry it.
    pub fn add_prompt(&mut self, body: &str) -> Result<WorkId> {
        let (id, now) = ((self.number("SELECT MAX(number) FROM offers", &[])? + 1).to_string(), self.now);
        self.execute("INSERT INTO prompts (id, created_at, body) VALUES (?1, ?2, ?3)", &[&id, &now, &body])?;
        Ok(WorkId::new(ADHOC, Some(&id)))
    }

    pub fn prompt(&mut self, work: &WorkId) -> Result<Option<String>> {
        self.first("SELECT body FROM prompts WHERE id = ?1", &[&work.id()], |row| row.get(0))
    }

    /// The prompts that are not yet accepted, as a tracker would list them.
    pub fn prompts(&mut self) -> Result<Listing> {
        const TITLE_LENGTH: usize = 80;
        let tasks = self.all("SELECT id, created_at, body FROM prompts", &[], |row| {
            let (created, body): (Timestamp, String) = (row.get(1)?, row.get(2)?);
            let title = body.trim().lines().next().unwrap_or_default().chars().take(TITLE_LENGTH).collect();
            Ok(Task { id: row.get(0)?, title, created: Some(created), ..Task::default() })
        })?;
        Ok(Listing { tasks, ..Listing::default() })
    }
}
