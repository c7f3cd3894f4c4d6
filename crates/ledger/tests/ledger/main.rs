//! The ledger's operations, each test written once and run on both databases.

/// Makes a test on each database of each function that takes a place.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                super::$test(&crate::place::Place::sqlite());
            })+
        }
        mod on_postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL; scripts/test runs it"]
            fn $test() {
                super::$test(&crate::place::Place::postgres());
            })+
        }
    };
}

mod addresses;
mod connections;
mod formats;
mod operations;
mod place;
mod properties;
mod steps;
mod transactions;
mod transfer;
