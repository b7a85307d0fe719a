"""What people look at.

terminal   statistics, findings and summaries as text
"""
