mod steering;
