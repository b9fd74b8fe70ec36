"""All that is known of earlier formats. The rest of the code sees today's only."""
