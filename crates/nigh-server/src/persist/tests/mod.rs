mod damage;
mod faults;
