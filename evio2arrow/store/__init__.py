"""The dataset at rest.

location, remote   a path or a URL, and the few things done with one
s3                 fewer requests for the readers of Parquet
layout             where each file of a dataset stands
manifest           what is known of each input
parquet            how tables are encoded
bundle             small tables in one file
staging            parts that wait, and the commit
folder_staging     by renames, with the locks and syncs of disk
object_staging     by the manifest alone
catalog            the files that a query may read
"""
