//! What a supply lane's feed lists.

use jiff::Timestamp;

use crate::Revision;

#[derive(Debug, Clone, PartialEq)]
pub enum Supply {
    /// Item ids are unique.
    Listed {
        produced_at: Timestamp,
        items: Vec<Item>,
    },
    /// The feed's file does not exist, which a refresh can mend.
    Missing {
        why: String,
    },
    Unreadable {
        why: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Item {
    pub id: String,
    pub title: String,
    pub body: String,
    /// Added to the lane's `base`. Always finite.
    pub points: f64,
}

impl Supply {
    pub fn produced_at(&self) -> Option<Timestamp> {
        match self {
            Self::Listed { produced_at, .. } => Some(*produced_at),
            Self::Missing { .. } | Self::Unreadable { .. } => None,
        }
    }

    pub fn items(&self) -> &[Item] {
        match self {
            Self::Listed { items, .. } => items,
            Self::Missing { .. } | Self::Unreadable { .. } => &[],
        }
    }
}

impl Item {
    pub fn revision(&self) -> Revision {
        Revision::of(&self.title, &self.body)
    }
}
