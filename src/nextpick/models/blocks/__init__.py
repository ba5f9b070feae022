"""Fast building blocks for networks. A test checks each against its plain formula."""
