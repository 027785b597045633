"""What each study's page shows: exhibits that name figures, and the papers' own figures."""
