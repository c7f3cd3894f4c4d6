//! Several machines on one ledger, through the binary.

#[path = "../kit/mod.rs"]
mod kit;

/// Makes a test on each database of each function that takes a scene.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                super::$test(crate::hosts::on_sqlite());
            })+
        }
        mod on_postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL; scripts/test runs it"]
            fn $test() {
                super::$test(crate::hosts::on_postgres());
            })+
        }
    };
}

mod caps;
mod chaos;
mod checker;
mod faults;
mod hosts;
mod leases;
mod link;
mod offers;
mod sharing;
