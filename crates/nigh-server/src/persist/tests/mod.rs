mod damage;
mod faults;
mod upgrade;
