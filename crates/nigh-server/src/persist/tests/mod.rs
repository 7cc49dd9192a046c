mod damage;
mod faults;
mod snapshots;
mod space;
mod upgrade;
