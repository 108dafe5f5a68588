"""The next hops: SMTP, LMTP and Maildir."""
